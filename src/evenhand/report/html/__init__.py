"""Lays out report.html: one file that holds its style, script and data, and fetches nothing."""
