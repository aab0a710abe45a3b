"""Frozen jobs: what they differ in, what they have still to pay, and running them."""
