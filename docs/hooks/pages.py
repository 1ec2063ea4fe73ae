"""MkDocs' hooks. They add the changelog, fill in the reference, and keep the site offline."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import commands_page
import python_page
import study_file_page

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
MARKER = "<!-- generated -->"
"""On a page of the reference, all from here on is replaced."""
REFERENCE = {
    "reference/commands.md": commands_page.page,
    "reference/study-file.md": study_file_page.page,
    "reference/python.md": python_page.page,
}
WORKER_SHIM = "assets/javascripts/file-worker.js"
FROM_A_HOST = re.compile(r'<(?:script|link|img|iframe)\b[^>]* (?:src|href)="((?:https?:)?//[^"]*)')


def on_config(config: MkDocsConfig) -> None:
    config.extra["polyfills"] = [WORKER_SHIM]  # The offline plugin's own comes from unpkg.com.


def on_files(files: Files, config: MkDocsConfig) -> None:
    changelog = CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))
    (worker,) = (file for file in files if re.search(r"workers/search.*\.js$", file.src_uri))
    files.append(File.generated(config, WORKER_SHIM, content=_shim(worker.content_string)))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    if write := REFERENCE.get(page.file.src_uri):
        return markdown[: markdown.index(MARKER)] + "\n\n".join(write())
    return markdown.replace("../CHANGELOG.md", "changelog.md")


def on_post_page(html: str, page: Page, **_: Any) -> None:
    """A warning fails the strict build. Under `mkdocs serve`, a page states its own address."""
    for url in set(FROM_A_HOST.findall(html)) - {page.canonical_url}:
        logging.getLogger("mkdocs.hooks").warning(f"{page.file.src_uri} would load {url}.")


def _shim(worker: str) -> str:
    """On a file:// page, a browser starts no worker from a file, but it does from a blob."""
    return f"""if (location.protocol === "file:") {{
  const source = new Blob([{json.dumps(worker)}], {{type: "text/javascript"}});
  window.Worker = class extends Worker {{
    constructor() {{ super(URL.createObjectURL(source)); }}
  }};
}}
"""
