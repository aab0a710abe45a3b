"""Finds the answer in free text: numbers, labels, formulas, tables and verdicts."""
