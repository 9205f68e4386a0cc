"""The simulated observer: a stand-in for a person, one file for each kind of task."""
