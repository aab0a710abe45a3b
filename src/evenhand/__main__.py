"""Runs the command line, for `python -m evenhand`."""

from evenhand.cli import main

main()
