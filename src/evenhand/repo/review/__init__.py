"""People's check of the judge: reviews of its rulings, and labels that correct it."""
