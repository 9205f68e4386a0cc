"""The processes of a live session."""
