"""One self-contained HTML page about one or more recordings."""

from gazelock.recordings.report.page import write_report

__all__ = ["write_report"]
