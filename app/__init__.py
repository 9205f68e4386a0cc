"""The engine, its wiring and the command line. The Python API is `gazelock.app.api`."""
