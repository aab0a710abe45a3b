"""A study repo and the template that it came from: `init`, `upgrade` and clearing the examples."""
