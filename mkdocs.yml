site_name: skewtune
strict: true
use_directory_urls: false
exclude_docs: hooks/
hooks: [docs/hooks/pages.py]
watch: [CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # web fonts would come from another host
  icon: {logo: material/scale-unbalanced}
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
extra: {generator: false}
extra_css: [site.css]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as GitHub does

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [study, trainables]
          options:
            extensions: [docs/hooks/python_page.py]
            preload_modules: [skewtune_trainables]
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-study.md
      - tutorials/operating-point.md
      - tutorials/production.md
      - tutorials/images.md
      - tutorials/cluster.md
      - tutorials/paper.md
  - Guides:
      - guides/data.md
      - guides/roles.md
      - guides/study-file.md
      - guides/methods.md
      - guides/best.md
      - guides/decisions.md
      - guides/studies.md
      - guides/scores.md
      - guides/report.md
      - guides/mlflow.md
      - guides/paper.md
      - guides/models.md
      - guides/encoders.md
      - guides/networks.md
      - guides/training.md
      - guides/extending.md
      - guides/cluster.md
      - guides/commands.md
      - guides/pitfalls.md
  - Reference:
      - reference/commands.md
      - reference/study-file.md
      - reference/python.md
  - About:
      - benchmarks.md
      - papers.md
      - development.md
      - changelog.md
