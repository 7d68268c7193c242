"""The folder that `detect` writes, and whether a result in it still holds."""
