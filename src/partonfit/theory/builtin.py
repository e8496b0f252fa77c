"""The public functions of the built-in DIS theory, as docs/dis.md describes them."""

from partonfit.theory.sources.builtin.dis import kernel, tables

__all__ = ["kernel", "tables"]
