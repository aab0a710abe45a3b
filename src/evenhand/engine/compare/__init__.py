"""`compare`: the analysis of a study, on results that were made elsewhere."""
