"""Experiments as plain data and logic: geometry, gaze, scenes and trials."""
