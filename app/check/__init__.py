"""`gazelock check`: measuring a rig, and judging what it can deliver."""
