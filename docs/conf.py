"""The manual as a site: ``sphinx-build -W docs site``."""

project = "pgmpy-brain"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", project, False
default_role = "code"

myst_heading_anchors = 3
nb_execution_mode = "off"  # The tests run the tutorials, which are kept with their outputs.
napoleon_google_docstring, napoleon_use_ivar = False, True
autodoc_typehints, autodoc_member_order = "none", "bysource"
autodoc_default_options = {
    "members": True,
    "exclude-members": "set_fit_request, set_predict_request, set_score_request",
}
