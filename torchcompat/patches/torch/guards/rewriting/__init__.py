"""Rewriting the subscripts of the user's modules. These files import without torch."""
