"""The parts of the Pupil Labs Neon driver."""
