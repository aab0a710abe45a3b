"""Samples, their files and prompt templates, read into records; the manifest; leakage."""
