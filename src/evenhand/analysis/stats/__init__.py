"""Estimators, intervals and p-values. docs/method.md gives the reasons."""
