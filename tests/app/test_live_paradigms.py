"""Each paradigm in the real window, answered by real key presses."""

import json
import math
import subprocess
import time

import pytest

from gazelock.app import api
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.paradigms.protocol import load_protocol
from support import CHECKOUT
from support.live import Run, sets, typist, write_rig

SETTINGS = {
    "stabilization": ["stimulus_s=0.3", "conditions=stabilized,playback", "frequencies=high"],
    "partial-stabilization": ["stimulus_s=0.3"],
    "vernier": ["isi_s=0.1", "form=three-way"],
    "saccadic-shift": ["exposures_s=0.05"],
    "displacement": [],
    "foveated-viewing": ["saccades=2", "copy_s=0.2"],
}
LOOKED_AT = ("fixate", "cue", "target", "step", "return")


def look(message):
    """The pointer is the eye: it goes to the topmost layer of each phase that asks for a look."""
    if message["kind"] == "phase" and message["body"]["name"] in LOOKED_AT:
        layers = json.loads(message["body"]["scene_json"])["layers"]
        x_deg, y_deg = layers[0 if len(layers) == 3 and message["body"]["name"] == "fixate" else -1]["at_deg"]
        x_px, y_px = (round(math.tan(math.radians(angle)) * 100 * 800 / 22) for angle in (x_deg, y_deg))
        time.sleep(0.05)
        move = ["mousemove", "--window", "%1", str(512 + x_px), str(300 - y_px)]
        subprocess.run(["xdotool", "search", "--name", "gazelock", *move], check=True)


@pytest.mark.usefixtures("screen")
@pytest.mark.parametrize(
    "name",
    [*BUILT_IN, CHECKOUT / "docs/examples/amplified_drift.py"],
    ids=lambda name: str(name).split("/")[-1],
)
def test_it_runs_in_a_window_with_key_presses(tmp_path, name):
    keys = load_protocol(name).base.response_keys()
    rig = write_rig(tmp_path, 'kind = "mouse"\nrate_hz = 500')
    settings = ["rig.screen.width_px=1024", "rig.screen.width_cm=28.16", "practice_trials=0", "iti_s=0.1"]
    settings += ["max_dropped_fraction=1", *SETTINGS.get(name, ["stimulus_s=0.3"])]
    arguments = [
        name,
        "--rig",
        rig,
        "--participant",
        "P1",
        "--out",
        tmp_path / "a.h5",
        "--trials",
        2,
        "--seed",
        1,
    ]
    with Run(*arguments, *sets(settings)) as run, typist(run, [key.title() for key in keys], look) as client:
        run.finish()
    with api.open_recording(tmp_path / "a.h5") as recording:
        trials, asked = recording.trials(), recording.metadata.networks
    answered = trials[trials["trial"].isin(client.typed)]
    person = answered.query("observer == 'human'").set_index("trial")
    assert person["response"].to_dict() == {trial: keys[key.lower()] for trial, key in client.typed.items()}
    assert (answered["response"] != "").all()
    assert set(answered["observer"]) == {"human", *(network["name"] for network in asked)}
    if name == "displacement":
        # A pointer arrives in one step, so no change can be shown while it is in flight.
        assert "late_change" in set(person["invalid_reason"])
    else:
        assert person["valid"].sum() == 2
    assert trials["pilot"].all()
