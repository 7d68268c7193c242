"""The browser workstation: reading, annotating and exporting."""
