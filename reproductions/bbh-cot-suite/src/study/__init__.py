"""This claim's own code."""
