"""What every other package rests on: records, errors, files, text and deadlines."""
