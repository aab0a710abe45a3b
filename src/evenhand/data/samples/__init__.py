"""Reads samples, their files and prompt templates, writes the manifest, and looks for leakage."""
