"""The exports that need the retina."""
