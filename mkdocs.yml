site_name: regress
site_description: Exact, fast linear regression for applied economists

# With no `nav`, every page in docs/ is listed: index.md first, and then by name.
theme:
  name: readthedocs
  highlightjs: true

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  links:
    anchors: warn

markdown_extensions:
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            filters: ["!^_", "!^(of|as_table)$"]
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
