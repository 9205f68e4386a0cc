"""Lab Streaming Layer, private by default."""
