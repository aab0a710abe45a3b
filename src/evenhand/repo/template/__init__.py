"""Relates a study repo to its template: `init`, `upgrade` and clearing the examples."""
