"""Where the tissue is in a stored image, and whether it can be a breast."""
