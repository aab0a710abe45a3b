"""Calls models and applications: wire formats, backends, and the journaled caller."""
