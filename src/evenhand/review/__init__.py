"""A reader's check of the judge."""
