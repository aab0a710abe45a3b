"""Exchanges labels with people by workbook or CSV file."""
