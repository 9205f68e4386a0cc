"""What a gaze signal says about the eye."""
