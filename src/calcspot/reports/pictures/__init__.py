"""A mammogram and its marks as pictures."""
