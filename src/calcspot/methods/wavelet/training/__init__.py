"""Training the wavelet method. Detection imports none of this."""
