"""Showing recorded trials, or recorded gaze, to networks afterwards."""

from gazelock.app.replay.answers import add_missing_answers, load_networks, shipped_networks

__all__ = ["add_missing_answers", "load_networks", "shipped_networks"]
