"""Readers of other programs' gaze files."""
