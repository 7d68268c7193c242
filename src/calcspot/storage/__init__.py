"""The versioned model, result and checkpoint files."""
