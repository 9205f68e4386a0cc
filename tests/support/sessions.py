"""Recordings of made-up answers, for tests of what is counted."""

import numpy as np
import pandas as pd

from gazelock.hardware.rig import load_rig
from gazelock.paradigms.protocol import load_protocol
from gazelock.recordings.format import Metadata
from gazelock.recordings.provenance import new_id, new_segment
from gazelock.recordings.writer import RecordingWriter

TRIALS = 200
IS_STABILIZED = np.arange(TRIALS) % 2 == 1


def scoring(normal, stabilized):
    """Answers with exactly these percentages correct."""
    return np.arange(TRIALS) // 2 < np.where(IS_STABILIZED, stabilized, normal)


def write_session(path, participant, correct, networks=(), settings=None, columns=None, **about):
    """Of stabilization, normal and stabilized in turn. `networks` holds specs with their `correct`."""
    protocol = load_protocol("stabilization", settings)
    rig = load_rig("sim-dpi-240").model_dump(mode="json") | {"name": "lab", "tracker": {"kind": "eyelink"}}
    metadata = {
        "participant": participant,
        "session": "1",
        "run": new_id(),
        "mode": "run",
        "segments": (new_segment(),),
        "paradigm": "stabilization",
        "level": "contrast",
        "factors": ("condition", "gain", "sf_cpd", "contrast"),
        "task": protocol.task(),
        "parameters": protocol.base.model_dump(mode="json"),
        "protocol": protocol.model_dump(mode="json"),
        "rig": rig,
        "networks": tuple(spec for spec, _ in networks),
    }
    with RecordingWriter(path, Metadata(**metadata | about)) as writer:
        trials = pd.DataFrame({"trial": 1 + np.arange(TRIALS), "gain": 1.0 * IS_STABILIZED})
        design = {
            "condition": np.where(IS_STABILIZED, "stabilized", "normal"),
            "stimulus_seed": int(new_id()[:8], 16) + np.arange(TRIALS),
            **{
                "block": 1,
                "block_name": "main",
                "valid": 1,
                "truth": "left",
                "sf_cpd": 11.0,
                "contrast": 0.03,
            },
        }
        writer.append("trials", trials.assign(**design | (columns or {})))
        for spec, right in [({"name": "human"}, correct), *networks]:
            is_human = spec["name"] == "human"
            who = {
                "observer": spec["name"],
                "instance": spec.get("instance", 0),
                "observer_kind": "human" if is_human else "network",
                "gaze_mode": "own" if is_human else "yoked",
            }
            writer.append(
                "answers", trials[["trial"]].assign(response=np.where(right, "left", "right"), **who)
            )
    return path
