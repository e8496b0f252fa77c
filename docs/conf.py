"""Sphinx's settings for `make docs`. Neither building nor reading the site needs a network."""

import logging
from importlib import metadata

from docutils import nodes
from latex2mathml.converter import convert
from pygments.lexers.special import TextLexer

logging.getLogger("jax").setLevel(logging.WARNING)  # The theme turns on every library's notices.

project = "partonfit"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4  # As on GitHub, so that the same links work in both places.
default_role = "code"  # Docstrings put code between single backticks.
highlight_language = "none"

autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["formulas.css"]
html_css_files = ["formulas.css"]
html_show_copyright = False
html_math_renderer = "mathml"


def write_formula(writer, node):
    """Write LaTeX as MathML, which a browser draws without any script."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    writer.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.add_lexer("csv", TextLexer)
