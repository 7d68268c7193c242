"""A report to share or print: one self-contained page a case, and an index."""

from calcspot.reports.html.pages import write_html, write_index

__all__ = ["write_html", "write_index"]
