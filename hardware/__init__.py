"""The world: trackers, the display, keys and LSL."""
