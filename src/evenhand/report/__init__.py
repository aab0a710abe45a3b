"""Lays a Report out as files, as text for the terminal, and as a gate for CI."""
