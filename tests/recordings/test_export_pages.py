"""The file format's page names everything that a recording can hold, and its Python example is right."""

import re
import shutil

from gazelock.app import api
from gazelock.recordings.format import COLUMNS, VERSION, Metadata, Segment
from support import CHECKOUT

PAGE = (CHECKOUT / "docs" / "file-format.md").read_text(encoding="utf-8")


def first_cells(heading):
    """The names in the first column of the tables under that heading."""
    [section] = re.findall(rf"^#+ [^\n]*{heading}[^\n]*\n(.*?)(?=^#+ |\Z)", PAGE, re.MULTILINE | re.DOTALL)
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE))))


def test_the_page_has_every_table_column_and_key():
    assert PAGE.startswith(f"# The recording format, version {VERSION}\n")
    assert {table: first_cells(f"`{table}`") for table in COLUMNS} == {t: set(c) for t, c in COLUMNS.items()}
    assert first_cells("Metadata") == {*Metadata.model_fields, *Segment.model_fields}


def test_the_python_example_reads_a_recording(short_simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(short_simulation, "P07.h5")
    found = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], found)
    with api.open_recording(short_simulation) as recording:
        own = recording.trials().query("valid == 1 and observer == 'simulated'")
        assert found["accuracy"] == own["correct"].mean()
        assert len(found["x_deg"]) == (recording.table("gaze")["trial"] == 2).sum() > 0
