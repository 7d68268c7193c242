"""Model, result and checkpoint files, a results folder's index, and what all stored files share."""
