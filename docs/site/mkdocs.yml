# `make docs`. The hooks add the README, the linked source files and the API reference.
site_name: dynucb
docs_dir: ..
site_dir: ../../build/docs
exclude_docs: |
  /site/
  *.py
  __pycache__/
strict: true
use_directory_urls: false # so that the pages open from disk
hooks: [pages.py, reference.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would come from another host. Pygments does the work at build time.

extra_css: [wrap.css]

markdown_extensions:
  - tables
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            allow_inspection: false # Nothing is imported, so no extra is needed.
            docstring_style: numpy
            docstring_section_style: list
            extensions: [dataclasses, docstrings.py]
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            line_length: 90
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
