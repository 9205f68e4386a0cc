"""The columns of the sampled tables, which are the same on the wire, in the spool and in the file."""

from typing import Final

# A producer numbers its rows from `life * ROWS_PER_LIFE`, so a restarted one never reuses a number.
ROWS_PER_LIFE: Final = 2**32

GAZE: Final = {
    "counter": "Row number given by the producer",
    "time_s": "When the eye was there, on the session clock",
    "x_deg": "Gaze that drives the display, right of the screen's centre",
    "y_deg": "Gaze that drives the display, above the screen's centre",
    "left_x_deg": "Left eye, horizontal",
    "left_y_deg": "Left eye, vertical",
    "left_pupil": "Left pupil size, in the tracker's units",
    "right_x_deg": "Right eye, horizontal",
    "right_y_deg": "Right eye, vertical",
    "right_pupil": "Right pupil size, in the tracker's units",
    "device_time_s": "The source's own timestamp",
}

TRUE_EYE: Final = {
    "counter": GAZE["counter"],
    "time_s": "Session clock",
    "x_deg": "Where the simulated eye really points, horizontal; NaN while it is shut",
    "y_deg": "Where the simulated eye really points, vertical; NaN while it is shut",
}

FRAMES: Final = {
    "counter": GAZE["counter"],
    "flip_s": "When the frame was flipped, on the session clock",
    "trial": "Trial number; NaN between trials",
    "scene": "Id of the scene drawn",
    "gaze_time_s": "Timestamp of the gaze sample used",
    "gaze_x_deg": "Gaze that placed the layers, horizontal; borrowed on a playback trial",
    "gaze_y_deg": "Gaze that placed the layers, vertical; borrowed on a playback trial",
    "dropped": "1 if at least one refresh was missed just before this frame",
    "draw_s": "From reading the gaze until the frame was handed to the display",
}

SAMPLED: Final = {"gaze": GAZE, "true_eye": TRUE_EYE, "frames": FRAMES}

# Every sampled table starts with these two; gaze and true_eye go on with the position.
COUNTER: Final = 0
TIME: Final = 1
POSITION: Final = slice(2, 4)
EYE_AND_PUPIL: Final = {"left": slice(4, 7), "right": slice(7, 10)}
FRAME_SCENE: Final = 3
FRAME_GAZE: Final = slice(5, 7)
