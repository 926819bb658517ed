"""The site's settings. `contributing.md` has the command that builds it."""

import sys
from pathlib import Path

import markov_ce

sys.path.insert(0, str(Path(__file__).parent / "_pages"))

project = "markov-ce"
copyright = "The markov-ce developers"
release = markov_ce.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "game_pages",
    "reference_pages",
    "repository_links",
]
myst_heading_anchors = 3
# In a docstring, `name` is code, and is a link too if it is a public name.
default_role = "py:obj"
# Quotation marks in docstrings are Python's, and must survive being copied. Only dashes change.
smartquotes_action = "D"

add_module_names = False
autodoc_typehints = "none"
autosummary_generate = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
# At this size a line of 100 characters fits the page.
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
