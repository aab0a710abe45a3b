"""Lays a report out for the terminal, Markdown and TeX."""
