# `mkdocs build` writes the manual, the lessons and the API reference to site/, which opens from disk.
site_name: pgmbridge
use_directory_urls: false
strict: true
validation: { anchors: warn }
hooks: [docs/hooks.py]
exclude_docs: "hooks.py\n__pycache__/"
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
plugins:
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: { warnings: false }
