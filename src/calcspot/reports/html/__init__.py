"""A report to share or print: one self-contained page a case, and an index."""

from calcspot.reports.html.pages import case_page, write_html, write_index

__all__ = ["case_page", "write_html", "write_index"]
