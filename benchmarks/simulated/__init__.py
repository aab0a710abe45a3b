"""The simulations that coverage.py runs."""
