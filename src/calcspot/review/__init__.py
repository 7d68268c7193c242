"""The browser workstation."""
