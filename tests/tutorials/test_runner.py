import socket

import pytest

from tutorials.pages import follow
from tutorials.quotes import mismatches

QUOTE = """\
smote   0.912  leader
gamo    0.905  tie
plain   0.610  worse
Use smote. It flags 1,040 rows, and took 12 s.
"""
PAGE = """\
```yaml
# kept.yaml
it's: $HOME
```

```bash
false
```

```sh
name=kept
```

```sh
cat $name.yaml; echo; echo left out; echo; echo recall 0.75
```

```text
{}```
"""


def changed(*pairs):
    words = dict(pairs)
    return " ".join(words.get(word, word) for word in QUOTE.split(" "))


@pytest.mark.parametrize(
    "output",
    [
        f"Another paragraph.\n\n{QUOTE}Another line.",
        QUOTE.replace("Use smote.", "Use smote. If time matters, gamo took 1.0 s against 4.0 s."),
        changed(("0.912", "0.93"), ("1,040", "990"), ("12", "3"), ("s.\n", "min.")),
        QUOTE.replace("smote", "@").replace("gamo", "smote").replace("@", "gamo"),
    ],
)
def test_what_another_machine_may_change_passes(output):
    assert mismatches(QUOTE, output, QUOTE) == []


@pytest.mark.parametrize(
    "output",
    [
        changed(("0.610", "0.710")),
        changed(("1,040", "104")),
        QUOTE.replace("tie", "unclear"),
        QUOTE.replace("Use smote", "Use plain"),
        QUOTE.replace("Use smote.", "Use smote, perhaps."),
        "",
    ],
)
def test_any_other_change_fails(output):
    assert len(mismatches(QUOTE, output, QUOTE)) == 1


def test_a_stale_page_fails_until_it_is_recorded(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE.format("# kept.yaml\nit's: $OLD\n\nrecall 0.5\n"))
    with pytest.raises(AssertionError, match=r"recall 0\.75"):
        follow(page, tmp_path / "stale")
    follow(page, tmp_path / "recorded", record=True)
    assert page.read_text() == PAGE.format("# kept.yaml\nit's: $HOME\n\nrecall 0.75\n")
    follow(page, tmp_path / "fresh")


def test_a_command_that_fails_ends_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nls absent.csv\ntouch later\n```\n")
    with pytest.raises(AssertionError, match=r"absent\.csv"):
        follow(page, tmp_path / "clone")
    assert not (tmp_path / "clone/later").exists()


def test_a_page_does_not_run_where_its_port_is_another_servers(tmp_path):
    page = tmp_path / "page.md"
    with socket.create_server(("127.0.0.1", 0)) as server:
        page.write_text(f"```sh\necho 127.0.0.1:{server.getsockname()[1]}\n```\n")
        with pytest.raises(pytest.skip.Exception):
            follow(page, tmp_path / "clone")
