"""Training the texture method. Detection imports none of this."""
