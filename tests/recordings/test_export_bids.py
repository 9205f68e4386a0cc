"""BIDS: the official validator, and the way back through import."""

import gzip
import json
import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gazelock.app import api
from gazelock.paradigms.tables import GAZE
from support.exports import made_up, two_eyes

GEOMETRY = {"width_px": 1024, "height_px": 768, "width_cm": 38.0, "height_cm": 30.0, "distance_cm": 67.0}
MESSAGES = ["TRIALID 1", "-5 DISPLAY_ON", "=1+1", 'said "é"', '"open', "<script>"]
AT_ONCE = ["on", "off", "on", "!CAL\n>>>\t50% C:\\new", "n/a"]
# What only the lab can supply.
LEFT_TO_THE_LAB = {
    *("Authors", "License", "HEDVersion", "SourceDatasets", "Instructions", "CogAtlasID", "CogPOID"),
    *("InstitutionName", "InstitutionAddress", "InstitutionalDepartmentName"),
    *("TaskDescription", "StimulusPresentation", "TOO_FEW_AUTHORS"),
}


@pytest.fixture(scope="module")
def sources(short_simulation, tmp_path_factory):
    folder, gaze = tmp_path_factory.mktemp("sources"), two_eyes()
    texts = MESSAGES + AT_ONCE
    times_s = gaze["time_s"][10 + np.arange(len(texts)).clip(max=len(MESSAGES))]
    said = {"kind": ["message"] * len(texts), "onset_s": times_s, "offset_s": times_s, "text": texts}
    left = {name: values for name, values in gaze.items() if not name.startswith("right")}
    left |= {"x_deg": gaze["left_x_deg"], "y_deg": gaze["left_y_deg"]}
    validated = {
        "kind": ["validation"] * 3,
        "eye": ["left"] * 3,
        "time_s": [1, 2, 2],
        "accuracy_deg": [9, 1, 2],
    }
    coarse = {name: gaze[name] for name in ("counter", "x_deg", "y_deg", "device_time_s")} | {
        "time_s": gaze["counter"] // 2 / 1000
    }
    made = {
        "mean": ({"gaze": gaze, "events": said}, {"participant": "=1+1", "source": {"geometry": GEOMETRY}}),
        "left": ({"gaze": left, "validations": validated}, {"participant": "11"}),
        "third": ({"gaze": gaze | {"x_deg": gaze["x_deg"] + 1}}, {"participant": "../x", "session": "a\tb"}),
        "head": (
            {"gaze": gaze},
            {"participant": "X", "gaze_frame": "head", "source": {"geometry": GEOMETRY}},
        ),
        "coarse": ({"gaze": coarse}, {"participant": "X"}),
    }
    paths = {name: made_up(folder / f"{name}.h5", tables, **about) for name, (tables, about) in made.items()}
    return paths | {"simulated": short_simulation}


def sidecars(folder, ending):
    return [json.loads(path.read_bytes()) for path in sorted(folder.rglob(f"*_{ending}.json"))]


def test_the_validator_finds_no_error_on_any_row(sources, tmp_path):
    api.export(list(sources.values()), tmp_path, format="bids")
    validator = Path(sysconfig.get_path("scripts")) / "bids-validator-deno"
    done = subprocess.run(
        [validator, tmp_path, "--format", "json", "--max-rows", "-1"],
        capture_output=True,
        timeout=120,
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    issues = json.loads(done.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue.get("subCode", issue["code"]) not in LEFT_TO_THE_LAB] == []
    assert done.returncode == 0
    # Without this field the validator skips its rules for eye tracking.
    assert {sidecar["PhysioType"] for sidecar in sidecars(tmp_path, "physio")} == {"eyetrack"}

    people = pd.read_csv(tmp_path / "participants.tsv", sep="\t", dtype=str)
    expected = {"sub-11": "11", "sub-11x2": "'=1+1", "sub-X": "X", "sub-sim3": "sim3", "sub-xx2": "../x"}
    assert dict(people.to_numpy()) == expected
    assert len(list(tmp_path.glob("sub-X/ses-1/beh/*_run-[12]_events.tsv"))) == 2
    for path in tmp_path.glob("sub-*/*/beh/*.tsv*"):
        about = json.loads(path.with_name(path.name.split(".")[0] + ".json").read_bytes())
        names = about["Columns"] if path.suffix == ".gz" else path.read_text().split("\n")[0].split("\t")
        assert all(about[name]["Description"] for name in names)


@pytest.mark.parametrize(
    ("name", "eyes", "system", "rate_hz"),
    [
        ("mean", ["left", "right"], "gaze-on-screen", 500),
        ("left", ["left"], "custom", 500),
        ("third", ["left", "right", "cyclopean"], "custom", 500),
        ("head", ["left", "right"], "eye-in-head", 500),
        ("coarse", ["cyclopean"], "custom", 2000),
        ("simulated", ["cyclopean"], "gaze-on-screen", 1000),
    ],
)
def test_it_claims_only_what_is_known_and_imports_again_unchanged(
    sources, tmp_path, name, eyes, system, rate_hz
):
    api.export([sources[name]], tmp_path / "bids", format="bids")
    physio = sidecars(tmp_path, "physio")
    assert [sidecar["RecordedEye"] for sidecar in physio] == eyes
    assert (physio[0]["SampleCoordinateSystem"], physio[0]["SamplingFrequency"]) == (system, rate_hz)
    assert physio[0].get("AverageCalibrationError") == (1.5 if name == "left" else None)
    assert ("StimulusPresentation" in sidecars(tmp_path, "events")[0]) == (system == "gaze-on-screen")

    back = api.import_gaze(tmp_path / "bids", tmp_path / "back.h5")
    with api.open_recording(back) as again, api.open_recording(sources[name]) as first:
        columns = list(GAZE)
        pd.testing.assert_frame_equal(*(r.table("gaze")[columns] for r in (again, first)), check_exact=True)
        said = [r.table("events").query("kind == 'message'")[["onset_s", "text"]] for r in (again, first)]
        assert said[0].to_numpy().tolist() == said[1].to_numpy().tolist()
        assert again.metadata.gaze_frame == first.metadata.gaze_frame
        if name == "mean":
            assert again.metadata.source["geometry"] == pytest.approx(GEOMETRY)


def test_a_factor_cannot_take_the_place_of_a_column_of_bids(tmp_path):
    trials = {"trial": [1], "start_s": [1000.5], "end_s": [1002.5], "duration": ["long"]}
    path = made_up(tmp_path / "a.h5", {"gaze": two_eyes(), "trials": trials}, factors=("duration",))
    api.export([path], tmp_path / "bids", format="bids")
    events = pd.read_csv(next(tmp_path.rglob("*_events.tsv")), sep="\t")
    assert list(events.loc[0, ["onset", "duration", "paradigm_duration"]]) == [0.5, 2, "long"]
    assert "factor" in sidecars(tmp_path, "events")[0]["paradigm_duration"]["Description"]


def test_events_line_up_with_the_samples(short_simulation, tmp_path):
    api.export([short_simulation], tmp_path, format="bids")
    events = pd.read_csv(next(tmp_path.rglob("*_events.tsv")), sep="\t")
    with gzip.open(next(tmp_path.rglob("*_physio.tsv.gz"))) as file:
        samples = pd.read_csv(file, sep="\t", names=sidecars(tmp_path, "physio")[0]["Columns"])
    first_s = samples.groupby("trial")["timestamp"].min() - samples["timestamp"][0]
    np.testing.assert_allclose(events["onset"], first_s, atol=0.0011)
    answers = pd.read_csv(next(tmp_path.rglob("*_beh.tsv")), sep="\t")
    assert list(events["response"]) == list(answers.query("observer == 'simulated'")["response"])
    assert set(answers["observer"]) == {"simulated", "femnet"}
