"""The server, its routes, and the page under `static`."""
