"""Showing scenes and reading keys."""
