import re

import numpy as np
import pandas as pd
import pytest

from gazelock.app.api import simulate
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.paradigm import Task
from gazelock.recordings.format import Metadata
from gazelock.recordings.importing import import_gaze
from gazelock.recordings.provenance import new_segment
from gazelock.recordings.reader import Recording
from gazelock.recordings.report import write_report
from gazelock.recordings.writer import RecordingWriter

PROTOCOL = """
paradigm = "stabilization"
parameters = { stimulus_s = 0.1, frequencies = ["high"], high_contrasts = [0, 0.05] }
blocks = [{ name = "find", method = "staircase", trials = 8 }, { name = "main", trials = 4 }]
"""
HOSTILE = "<script>$x^$ 猫"


def words(path):
    return " ".join(re.sub(r"<[^>]+>", " ", path.read_text("utf-8")).split())


def session(path, valid):
    about = Metadata(
        participant=HOSTILE,
        session="1",
        run="r",
        mode="run",
        pilot=True,
        segments=(new_segment(),),
        paradigm="signs",
        level="size",
        factors=("condition", "size"),
        task=Task(kind="name", responses=tuple(map(str, range(43)))),
        observers=({"name": "cnn", "kind": "network", "weights_sha256": "ab12" * 16},),
    )
    writer = RecordingWriter(path, about)
    trials = pd.DataFrame({"trial": [1, 2, 3, 4], "valid": valid, "size": [1, 1, 2, 2]})
    reasons = np.where(valid, "", "blink")
    writer.append("trials", trials.assign(block=1, truth="7", condition=HOSTILE, invalid_reason=reasons))
    answers = trials[["trial"]].assign(gaze_mode="yoked", response=["7", "7", "8", "7"])
    writer.append("answers", answers.assign(observer="human", observer_kind="human"))
    writer.append("answers", answers.assign(observer="cnn", observer_kind="network", replayed=[1, 1, 0, 0]))
    flip_s = np.arange(5.0)
    frames = {"trial": [np.nan, 1, 2, 3, 4], "dropped": [1, 1, 0, 0, 0], "counter": range(5)}
    writer.append(
        "frames", {"flip_s": flip_s, "gaze_time_s": flip_s - [9, 0.002, 0.004, 0.004, 0.008], **frames}
    )
    writer.append(
        "views",
        {
            "trial": [1, 2, 3, 4],
            "start_s": flip_s[1:] - 0.1,
            "end_s": flip_s[1:] + 0.1,
            "panel_delay_s": [0] * 4,
        },
    )
    return writer


def test_the_numbers_and_the_escaping(tmp_path):
    out = tmp_path / "r.html"
    with session(tmp_path / "s.h5", [1, 1, 1, 0]) as recording:
        write_report([recording], out)
        with pytest.raises(GazelockError, match="exists already"):
            write_report([recording], out)
    for expected in (
        "Pilot data",
        "chance is 2.33",
        "66.7 [20.8, 93.9] (3)",
        "blink 1",
        "4 1 25.0",
        "cnn (yoked) 3 0 2",
        "missed refresh 1 (25.00%)",
        "median 4.00 ms",
        "longest 4.00 ms",
        "ab12" * 16,
        "&lt;script&gt;$x^$ 猫",
    ):
        assert expected in words(out)
    assert "Simulated" not in words(out)
    assert not re.search(r'<script|src=|href="(?!#)|url\((?!#)', out.read_text("utf-8"))


def test_no_valid_trials(tmp_path):
    with session(tmp_path / "s.h5", [0] * 4) as recording:
        write_report([recording], tmp_path / "r.html")
    assert "no accuracy to show" in words(tmp_path / "r.html")
    assert "blink 4" in words(tmp_path / "r.html")


@pytest.mark.parametrize("samples", ["0,1,1\n0.01,1,2\n0.02,,\n", "0,,\n"])
def test_imported_gaze(tmp_path, samples):
    source, path = tmp_path / "eye.csv", tmp_path / "eye.h5"
    source.write_text("time_s,x_deg,y_deg\n" + samples)
    import_gaze(
        source, path, geometry=None, columns={}, participant="p", session="1", progress=lambda *_: None
    )
    with Recording(path) as recording:
        write_report([recording], tmp_path / "r.html")
        assert recording.metadata.source["sha256"] in words(tmp_path / "r.html")
    assert "without a position 1 (" in words(tmp_path / "r.html")


def test_adaptive_and_catch_trials_stand_apart(tmp_path):
    (tmp_path / "p.toml").write_text(PROTOCOL)
    path = simulate(tmp_path / "p.toml", tmp_path / "a.h5", seed=3, models=[])
    with Recording(path) as recording, session(tmp_path / "s.h5", [1] * 4) as second:
        write_report([recording, second], tmp_path / "r.html")
        last = recording.table("trials").query("condition == 'normal'")["threshold"].dropna().iloc[-1]
    text = words(tmp_path / "r.html")
    assert text.count("Provenance") == 2
    assert text.count("Simulated data") == text.count("Pilot data") == 1
    assert f"block find, normal, gain 0, sf_cpd 11 {last:.4g} 80 2" in text
    assert re.search(r"chance is 50 simulated normal, gain 0, sf_cpd 11 [\d.]+ \[[^]]+\] \(1\)", text)
    assert "Catch trials (contrast 0)" in text
