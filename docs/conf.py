import logging

logging.disable(logging.INFO)  # PyTensor and ArviZ log as they are imported.

project = "sirenppl"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "sirenppl"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "imported-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True
