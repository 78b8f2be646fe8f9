site_name: regress
site_description: Exact, fast linear regression for applied economists

nav:
  - index.md
  - Switching: switching.md
  - Formulas and data: formulas.md
  - Tests and predictions: inference.md
  - Covariances: covariances.md
  - Choosing a covariance: choosing-a-covariance.md
  - Fixed effects: fixed-effects.md
  - Instrumental variables: instruments.md
  - Marginal effects: marginal-effects.md
  - Assumptions: assumptions.md
  - Simulation: simulation.md
  - Multicollinearity: collinearity.md
  - Ridge: ridge.md
  - Missing observations: missing-data.md
  - Influential points: influence.md
  - Tables: tables.md
  - Plots: plots.md
  - Data larger than memory: dask.md
  - What works with what: composition.md
  - Limits: limits.md
  - Performance: performance.md
  - Reference: reference.md
  - Architecture: architecture.md
  - Contributing: contributing.md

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
