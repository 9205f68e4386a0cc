"""The operator console: a client of the engine, in a process of its own. It holds no experiment logic."""
