"""The file format and everything that reads or writes it."""
