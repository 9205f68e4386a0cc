import csv

import numpy as np
import pandas as pd
import pytest

from gazelock.app.api import simulate
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings import reader
from gazelock.recordings.export import export_csv
from gazelock.recordings.format import Metadata
from gazelock.recordings.importing import import_gaze
from gazelock.recordings.provenance import new_segment
from gazelock.recordings.reader import Recording
from gazelock.recordings.writer import RecordingWriter


def quiet(done, total):
    assert 0 <= done <= total


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    path = simulate("stabilization", tmp_path_factory.mktemp("export") / "s.h5", trials=3, seed=1, models=[])
    with Recording(path) as recording:
        yield recording


@pytest.fixture
def other(tmp_path):
    about = Metadata(
        participant="=1+1", session="-2", run="r", mode="run", segments=(new_segment(),), factors=("isi_s",)
    )
    with RecordingWriter(tmp_path / "o.h5", about) as writer:
        writer.append(
            "trials", {"trial": [1], "block": [1], "truth": ["-1"], "isi_s": [-0.25], "@odd": [1.0]}
        )
        writer.append("answers", {"trial": [1], "observer": ["human"], "response": [""]})
        writer.append("events", {"kind": ["message"] * 2, "onset_s": [2, 1], "text": ['a,"b"\né', "-A1"]})
        yield writer


def test_every_number_reads_back_exactly(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_ROWS", 1000)
    paths = export_csv([simulated], tmp_path, quiet)
    assert sorted(paths) == sorted(tmp_path.iterdir())
    described = {
        (row["file"], row["column"]) for row in cells(tmp_path / "dictionary.csv") if row["description"]
    }
    for name in ("trials", "gaze", "frames", "events"):
        written = pd.DataFrame(cells(tmp_path / f"{name}.csv")).map(lambda cell: cell or "nan")
        stored = (simulated.trials() if name == "trials" else simulated.table(name)).select_dtypes("number")
        if name == "events":
            stored = stored.sort_values("onset_s")
        np.testing.assert_array_equal(written[stored.columns].map(float), stored.astype(float))
        assert list(written)[:3] == ["participant", "session", "run"]
        assert {(f"{name}.csv", column) for column in written} <= described
    assert {row["trial"] for row in cells(tmp_path / "gaze.csv")} >= {"", "1", "2", "3"}


def test_exported_gaze_imports_with_no_options(simulated, tmp_path):
    export_csv([simulated], tmp_path, quiet)
    out = tmp_path / "again.h5"
    import_gaze(
        tmp_path / "gaze.csv", out, geometry=None, columns={}, participant="p", session="1", progress=quiet
    )
    with Recording(out) as again:
        pd.testing.assert_frame_equal(
            again.table("gaze").drop(columns="trial"), simulated.table("gaze").drop(columns="trial")
        )
        export_csv([again], tmp_path / "again", quiet)
    assert cells(tmp_path / "again" / "trials.csv") == []


def test_different_factors_line_up_and_text_stays_text(simulated, other, tmp_path):
    export_csv([simulated, other], tmp_path, quiet)
    first, *_, last = cells(tmp_path / "trials.csv")
    assert (first["isi_s"], float(first["contrast"])) == ("", simulated.trials()["contrast"][0])
    expected = {"participant": "'=1+1", "session": "-2", "truth": "-1", "isi_s": "-0.25", "'@odd": "1"}
    assert last.items() >= (expected | {"contrast": "", "correct": ""}).items()
    assert [row["text"] for row in cells(tmp_path / "events.csv")[-2:]] == ["'-A1", 'a,"b"\né']


def test_refusals_leave_nothing(simulated, tmp_path):
    def full_disk(done, total):
        if done == total:
            raise OSError("No space left on device")

    with pytest.raises(GazelockError, match="same run"):
        export_csv([simulated, simulated], tmp_path / "out", quiet)
    with pytest.raises(GazelockError, match="No space"):
        export_csv([simulated], tmp_path / "out", full_disk)
    (tmp_path / "events.csv").write_text("mine")
    with pytest.raises(GazelockError, match="exists already"):
        export_csv([simulated], tmp_path, quiet)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("events.csv", "mine")]
