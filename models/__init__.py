"""The retina and the observers that look through it."""
