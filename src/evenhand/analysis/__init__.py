"""Turns rows into a report, by pure functions. `conclude.py` is the way in."""
