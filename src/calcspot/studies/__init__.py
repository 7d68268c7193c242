"""What a view, a study, a duplicate, a correction and a prior are."""
