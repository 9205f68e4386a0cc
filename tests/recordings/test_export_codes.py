"""Replacing participants' codes, and turning any code into a label."""

import gzip
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazelock.app import api
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.export.codes import Recoder, read_codes, write_codes
from gazelock.recordings.export.text import as_cell, from_cell, labels
from gazelock.recordings.writer import RecordingWriter
from support.exports import made_up, two_eyes

CODE = "Anna-K7"


@pytest.fixture(scope="module")
def telltale(short_simulation, tmp_path_factory):
    path = shutil.copy(short_simulation, tmp_path_factory.mktemp("codes") / f"{CODE}.h5")
    with RecordingWriter(path) as writer:
        about = writer.metadata
        changes = {
            "participant": CODE,
            "session": f"{CODE}_day2",
            "rig": about.rig | {"name": f"rig for {CODE}"},
            "protocol": about.protocol | {"blocks": [{"levels_from": f"C:\\data\\{CODE.upper()}a.h5"}]},
            "source": {"name": f"{CODE}.edf", "header": {CODE: [f"subject={CODE}"]}},
            "replay": {"source": f"/data/{CODE}/1.h5"},
        }
        writer.set_metadata(about.model_copy(update=changes))
        writer.append("events", {"kind": ["message"], "onset_s": [1], "text": [f"{CODE.lower()} sneezed"]})
        writer.file["trials/block_name"][0] = f"levels of {CODE}"
    return path


def contents(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path).select_dtypes(exclude="number").drop_duplicates().to_csv().encode()
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@pytest.mark.parametrize("format", ["csv", "parquet", "bids", "tensors"])
def test_the_old_code_is_nowhere(telltale, tmp_path, format):
    out, key = tmp_path / "out", tmp_path / "key.csv"
    api.export([telltale], out, format=format, random_codes=True, key=key)
    everything = b"".join(
        str(path.relative_to(out)).encode() + contents(path) for path in out.rglob("*") if path.is_file()
    )
    new = read_codes(key)[CODE]
    assert b"anna" not in everything.lower()
    assert f"levels of {new}".encode() in everything and f"{new}_day2".encode() in everything


def test_a_saved_key_gives_the_same_codes_again(tmp_path):
    codes = ["=1+1", "<script>", "../x", "1"]
    paths = [made_up(tmp_path / f"{n}.h5", {"gaze": two_eyes()}, participant=c) for n, c in enumerate(codes)]
    api.export(paths, tmp_path / "a", random_codes=True, key=tmp_path / "key.csv")
    api.export(paths, tmp_path / "b", codes=tmp_path / "key.csv")
    assert "'=1+1" in (tmp_path / "key.csv").read_text()
    first, second = (pd.read_csv(tmp_path / name / "recordings.csv") for name in "ab")
    pd.testing.assert_frame_equal(first, second)
    assert first["participant"].nunique() == 4 and set(first["session"]) == {1}


@pytest.mark.parametrize(
    ("codes", "text", "expected"),
    [
        ({"P1": "a", "P10": "b"}, "p1, P10 and xP1y", "a, b and xay"),
        ({"P01": "P02", "P02": "P01"}, "P01 after P02", "P02 after P01"),
        ({"Liz": "a"}, "LIZ_2 in stabilization", "a_2 in stabilization"),
        ({"S01": "a"}, "subs01, S01b, S012 faces01.png", "suba, ab, S012 faces01.png"),
        ({"1": "a"}, "IMGLOAD cats/1.png", "IMGLOAD cats/1.png"),
        ({"7": "a"}, "TRIALID 7, subject: 7", "TRIALID 7, subject: a"),
        ({"123": "a"}, "123 at 0.123, 1234 and 123.5", "a at 0.123, 1234 and 123.5"),
        ({"AB-07": "a", "AB07": "b"}, "ab_07.asc, AB07 and AB-07", "a.asc, b and a"),
        ({"unknown": "a"}, "eye unknown", "eye unknown"),
        ({"f06": "a"}, "532830f064dd", "532830f064dd"),
    ],
)
def test_what_counts_as_a_mention(codes, text, expected):
    assert Recoder(codes, codes).text(text) == expected


def test_a_file_name_in_the_metadata_is_searched_more_closely():
    names = {"name": "lizpilot.edf", "files": {"data/5/run15.h5": 1}}
    found = Recoder({"Liz": "a", "5": "b"}, ()).within({"source": names})
    assert found["source"] == {"name": "apilot.edf", "files": {"data/b/run15.h5": 1}}


def test_bad_maps_and_keys_are_refused(tmp_path):
    path = made_up(tmp_path / "a.h5", {})
    (tmp_path / "bare.csv").write_text("P07,a\n")
    (tmp_path / "twice.csv").write_text("old;new\nP07;a\nP07;b\n")
    before = set(tmp_path.iterdir())
    for message, options in [
        ("no new code for P07", {"codes": {"P08": "a"}}),
        ("would both become", {"codes": {"P07": "a", "P08": "a"}}),
        ("gives away", {"codes": {"P07": "p07b"}}),
        ("must start with", {"codes": tmp_path / "bare.csv"}),
        ("line 3", {"codes": tmp_path / "twice.csv"}),
        ("cannot be read", {"codes": tmp_path / "none.csv"}),
        ("either", {"codes": {"P07": "a"}, "random_codes": True}),
        ("either", {"key": tmp_path / "key.csv"}),
        ("Keep it outside", {"random_codes": True, "key": tmp_path / "out" / "key.csv"}),
        ("exists already", {"random_codes": True, "key": tmp_path / "bare.csv"}),
    ]:
        with pytest.raises(GazelockError, match=message):
            api.export([path], tmp_path / "out", **options)
    assert set(tmp_path.iterdir()) == before


def test_a_key_keeps_awkward_codes(tmp_path):
    codes = {"=1+1": "a", "a,b": "b", "é": "c", "'x": "d", "-2": "e"}
    write_codes(tmp_path / "key.csv", codes)
    assert read_codes(tmp_path / "key.csv") == codes


@given(st.sets(st.text("pPx12-_./é中", max_size=4), max_size=30))
def test_labels_are_plain_and_never_collapse(texts):
    found = labels(texts)
    assert len({label.lower() for label in found.values()}) == len(texts)
    assert all(re.fullmatch("[A-Za-z0-9]+", label) for label in found.values())
    assert found == labels(sorted(texts, reverse=True))


@given(st.text("=+-@1a \t", max_size=5))
def test_a_cell_is_never_a_formula_and_reads_back(text):
    assert not re.match(r"\s*[=@].", as_cell(text)) and from_cell(as_cell(text)) == text
