title: Does a prediction model improve clinical decisions?
author: the pai-adapt authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [extra]

# papermill has already run the notebooks.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  config:
    # Listed in full to leave out sphinx-thebe, which declares its script twice on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx_togglebutton
    autodoc_typehints: none
    autodoc_member_order: bysource
    html_context: {default_mode: auto}
    html_css_files: [computed.css]
    html_js_files: [drawer.js]
    html_extra_path: [extra]
    html_search_scorer: book/_static/scorer.js
    html_static_path: [book/_static]
    html_title: pai-adapt
    html_favicon: book/_static/favicon.svg
    myst_heading_anchors: 3
    napoleon_use_ivar: true
    nb_render_markdown_format: myst
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
      home_page_in_toc: true
