"""Each paradigm page's picture and parameter table. `python -m support.paradigm_pages` makes them anew."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from gazelock.app.bench.suite import virtual_screen
from gazelock.hardware.rig import load_rig
from gazelock.paradigms.catalog import BUILT_IN, find_paradigm
from gazelock.paradigms.paradigm import Paradigm, Trial
from gazelock.paradigms.phases import Outcome
from support import CHECKOUT
from support.pixels import grab_scenes

PAGES = CHECKOUT / "docs" / "paradigms"
TABLE = re.compile(r"\| Parameter \| Default \| Meaning \|\n(?:\|.*\n)*")
STRONG = {"high_contrasts": 0.4, "noise_rms": 0.12, "window_sd_deg": 0.5}
# Parameters that show well on a page, the phases to show, and the half width shown in degrees.
SHOWN = {
    "stabilization": ({**STRONG, "frequencies": "high"}, [0, 1, 2, 3], 4.8),
    "partial-stabilization": ({**STRONG, "saccade": False, "catch": False}, [0, 1, 2], 2),
    "vernier": ({"conditions": "lit", "offsets_arcmin": 8}, [0, 2, 3, 4], 1.3),
    "saccadic-shift": ({"conditions": "saccade"}, [0, 1, 2, 3], 4),
    "displacement": ({"blank_s": 0.25, "steps_deg": 1}, [0, 1, 2, 3], 5),
    "foveated-viewing": ({"hue_changes_deg": 80}, [1, 2, 3, 12, 14], 5.6),
}


def parameter_table(kind):
    def shown(value):
        if isinstance(value, tuple):
            return ",".join(map(shown, value))
        return f"{value:g}" if isinstance(value, float) else str(value).lower()

    common = {} if kind is Paradigm else Paradigm.model_fields
    rows = [
        f"| `{name}` | {shown(field.default)} | {field.description} |\n"
        for name, field in kind.model_fields.items()
        if name not in common or field.default != common[name].default
    ]
    return "| Parameter | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def pages():
    return {PAGES / "README.md": Paradigm} | {PAGES / f"{name}.md": find_paradigm(name) for name in BUILT_IN}


def phases_of(paradigm, factors, seed=0):
    """Each phase, with a gaze that is where it was last asked to be."""
    phases, gaze_deg, shown = paradigm.trial(Trial(factors, np.random.default_rng(seed))), (0.0, 0.0), []
    try:
        phase = next(phases)
        while True:
            shown.append((phase, gaze_deg))
            gaze_deg = phase.look_at_deg or gaze_deg
            phase = phases.send(Outcome(0.0, gaze_deg, ()))
    except StopIteration:
        return shown


def draw_trial(name):
    settings, chosen, half_width_deg = SHOWN[name]
    paradigm, screen = find_paradigm(name)(**settings), load_rig("sim-dpi-240").screen
    phases = [phases_of(paradigm, paradigm.design()[0], seed=2)[index] for index in chosen]
    with tempfile.TemporaryDirectory() as folder:
        pixels = grab_scenes(Path(folder), screen, [(phase.scene, gaze, 1) for phase, gaze in phases])
    x_px = round(half_width_deg * screen.px_per_deg)
    y_px = round(x_px * (0.8 if "foveated" in name or "shift" in name else 0.55))
    figure = Figure((12, 12 / len(phases) * y_px / x_px + 0.35), layout="constrained")
    for axes, (phase, _), frame in zip(figure.subplots(1, len(phases)), phases, pixels, strict=True):
        axes.imshow(frame[360 - y_px : 360 + y_px, 640 - x_px : 640 + x_px].astype(np.uint8))
        axes.set_title(phase.name)
        axes.set_axis_off()
    path = CHECKOUT / "docs" / "images" / f"{name}.png"
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    for page, kind in pages().items():
        page.write_text(TABLE.sub(lambda _, kind=kind: parameter_table(kind), page.read_text()))
    with virtual_screen() as os.environ["DISPLAY"]:
        for name in BUILT_IN:
            draw_trial(name)
