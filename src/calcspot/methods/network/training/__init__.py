"""Training the network method. `recipe.py` runs the steps in order."""
