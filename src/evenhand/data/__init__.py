"""Reads users' files: tables, samples, and results that were made elsewhere."""
