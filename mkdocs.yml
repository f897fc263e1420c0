site_name: Slopewise
use_directory_urls: false # so that site/index.html opens without a server

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

# A strict build fails on any warning.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: /examples/

hooks:
  - scripts/manual_hook.py

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.js

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions:
              - scripts/manual_hook.py:RunTimeDocstrings
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
            heading_level: 2
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - start/table.md
      - start/photos.md
      - start/text.md
  - Jobs:
      - jobs/rare-events.md
      - jobs/time-and-groups.md
      - jobs/counts.md
      - jobs/reading.md
      - jobs/few-labels.md
      - jobs/serving.md
      - jobs/coming-from.md
      - jobs/machines.md
  - The course:
      - course/objective.md
      - course/backpropagation.md
      - course/sgd.md
      - course/convolutions.md
  - Details:
      - results.md
      - explanations.md
      - tables.md
      - derived.md
      - images.md
      - networks.md
      - inside.md
      - convex.md
      - trees.md
      - workflows.md
      - command-line.md
      - model-file.md
      - platforms.md
      - performance.md
      - architecture.md
  - Reference:
      - reference/workflows.md
      - reference/estimators.md
      - reference/data.md
      - reference/nn.md
      - reference/training.md
      - reference/zoo.md
      - reference/plot.md
      - reference/commands.md
      - reference/notices.md
