"""Drives DVC, and is what DVC calls for each stage."""
