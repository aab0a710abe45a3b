"""Runs studies and comparisons: the stages, the runner that orders them, and the plan."""
