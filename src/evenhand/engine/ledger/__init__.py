"""Reads and writes a study's ledger: earlier rules, reviews and people's labels."""
