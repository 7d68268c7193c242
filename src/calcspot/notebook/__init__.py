"""What `Findings` offers in a notebook: a mask, a table and a plot. Each loads its libraries when first used."""
