"""Intersection, audit, intervals and verdicts, as pure functions. `conclude.py` is the way in."""
