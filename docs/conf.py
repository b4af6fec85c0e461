"""The manual as a site: ``sphinx-build --conf-dir docs . site`` writes site/docs/index.html."""

project = "pgmpy-brain"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", project, False
root_doc, include_patterns = "docs/index", ["docs/*.md", "tutorials/*.ipynb"]
default_role = "code"

myst_heading_anchors = 3
nb_execution_mode = "off"  # The tests run the tutorials, which are kept with their outputs.
napoleon_google_docstring, napoleon_use_ivar = False, True
autodoc_typehints, autodoc_member_order = "none", "bysource"
autodoc_default_options = {"members": True, "imported-members": True, "inherited-members": True}
_INTERNAL = {"leaf", "nodes", "study", "drawn", "check_parameters"}  # methods that only the package itself calls


def _is_foreign(app: object, what: str, name: str, member: object, skip: bool, options: object) -> bool:
    """Leave out what a class inherits from scikit-learn or pgmpy."""
    return (
        skip
        or name in _INTERNAL
        or not str(getattr(getattr(member, "fget", member), "__module__", "")).startswith("pgmpy_brain")
    )


def setup(app: object) -> None:
    """Register that rule."""
    app.connect("autodoc-skip-member", _is_foreign)
