"""Plain greys for a photometer, in the same window that trials use."""

from pathlib import Path
from typing import Final

from gazelock.app.live.display import window_class
from gazelock.hardware.clock import Clock
from gazelock.hardware.rig import load_rig
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.scene import Scene

PIXEL_VALUES: Final = (0, 32, 64, 96, 128, 160, 192, 224, 255)
KEY_LIMIT_S: Final = 600.0


def show_greys(rig: str | Path) -> str:
    """Returns the table for the rig's file, with the readings left to fill in."""
    screen = load_rig(rig).screen
    display = window_class()(screen, Clock(0.0), 0.0)
    listed = ", ".join(map(str, PIXEL_VALUES))
    intro = Scene(
        text=f"Read the photometer at each of these greys:\n{listed}\n\nSPACE shows the next; Esc stops."
    )
    try:
        for scene in (intro, *(Scene((), (value / 255) ** screen.gamma) for value in PIXEL_VALUES)):
            until_s, keys = display.now_s() + KEY_LIMIT_S, set[str]()
            while "space" not in keys:
                display.latch()
                display.present(scene, (0.0, 0.0))
                keys = {key for key, _ in display.key_presses()}
                if "escape" in keys or display.now_s() > until_s:
                    raise GazelockError("The greys were stopped before the last. Run them again.")
    finally:
        display.close()
    table = f"[photometer]\npixel_values = [{listed}]\nluminance_cd_m2 = []"
    return f"Add your readings, and put this in {rig}:\n\n{table}"
