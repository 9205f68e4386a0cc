"""Sources of gaze, one file each."""
