title: Do the results of five CNN papers hold?
author: The cnnrepro contributors
copyright: The cnnrepro contributors

repository:
  url: "" # https://github.com/OWNER/NAME gives each chapter its Colab and Binder buttons

exclude_patterns: [".*", "*venv*", _build]
execute:
  execute_notebooks: "off" # cnnrepro.publishing.sphinx_extension runs them, through papermill
  stderr_output: remove

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  recursive_update: true
  config:
    extensions: # named in full, since the default list has Thebe, which puts a script error on every page
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx-mathjax-offline
      - cnnrepro.publishing.sphinx_extension
    include_patterns: ["book/**.md", "notebooks/*.py"] # or files in a virtual environment run as notebooks
    nb_custom_formats: { .py: [nbformat.reads, { as_version: 4 }] }
    nb_code_prompt_show: code
    nb_code_prompt_hide: hide code
    myst_heading_anchors: 3
    nitpicky: true
    use_jupyterbook_latex: false
    language: en_GB
    html_show_copyright: false
    html_copy_source: false
    html_static_path: [book/static]
    html_css_files: [book.css]
    html_js_files: [navigation.js, search.js, tables.js]
    html_use_index: false
    html_favicon: book/static/icon.svg
    html_context: { default_mode: auto } # or the theme logs an error on a first visit
    html_theme_options:
      navbar_persistent: [] # or the contents button does nothing on a phone
      use_download_button: false
      max_navbar_depth: 2 # the guide's pages are at depth 2
