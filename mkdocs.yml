site_name: dephase
site_description: Tests of general relativity with gravitational waves
# Pages place their figures with <img> tags, whose paths MkDocs does not rewrite.
use_directory_urls: false

theme:
  name: readthedocs
  navigation_depth: 2
extra_css: [tables.css]

hooks: [scripts/site_hooks.py]
watch: [README.md, CHANGELOG.md, src]

validation:
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_signature_annotations: true
