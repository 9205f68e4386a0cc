"""Two sessions at once on one machine, each on its own screen."""

from contextlib import contextmanager

import numpy as np
import pytest

from faults.sitting import files_in
from gazelock.app import api
from gazelock.app.bench.suite import virtual_screen
from support.kills import check_recording, check_replay
from support.live import BRIEF, Run, gazelock, sets, wait_until, write_rig

TRIALS = 8


def _command(folder, name):
    named = ["--rig", folder / "rig.toml", "--participant", "P1", "--out", folder / name, "--trials", TRIALS]
    return ["stabilization", "--pilot", *named, *sets(BRIEF)]


@contextmanager
def _both(folder, first_name, second_name):
    write_rig(folder)
    with virtual_screen() as other_screen, Run(*_command(folder, first_name)) as first:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DISPLAY", other_screen)
            second = Run(*_command(folder, second_name))
        with second:
            yield first, second


def _check(path):
    assert check_recording(path, [])["slot"].nunique() == TRIALS
    with api.open_recording(path) as recording:
        [segment] = recording.metadata.segments
        for table in ("gaze", "frames"):
            assert (np.diff(recording.table(table)["counter"]) == 1).all()
        gaze, frames = recording.table("gaze"), recording.table("frames")
    # Every frame was placed by a sample of this session's own.
    assert frames["gaze_time_s"].dropna().isin(gaze["time_s"]).all()
    check_replay(path)
    path.with_name("again.h5").unlink()
    return segment.clock_origin_s + frames["flip_s"].iloc[[0, -1]].to_numpy()


def to_two_files(folder):
    with _both(folder, "a.h5", "b.h5") as runs:
        for run in runs:
            run.finish()
    starts_s, ends_s = np.transpose([_check(folder / name) for name in ("a.h5", "b.h5")])
    assert starts_s.max() < ends_s.min(), "they did not overlap"
    assert files_in(folder) == {"a.h5", "b.h5"}


def to_one_file(folder):
    """They start at the same moment. While the winner runs, nothing else may take its file."""
    with _both(folder, "a.h5", "a.h5") as runs:
        [loser] = wait_until(lambda: [run for run in runs if not run.is_running])
        [winner] = [run for run in runs if run is not loser]
        assert loser.finish(1).startswith("Error: ")
        for arguments in (
            ["run", *_command(folder, "a.h5"), "--resume"],
            ["report", folder / "a.h5", "--out", folder / "report.html"],
        ):
            assert "still being written" in gazelock(*arguments).stderr
        winner.finish()
    _check(folder / "a.h5")
    assert files_in(folder) == {"a.h5"}


def cases():
    yield "two runs to two files", to_two_files
    yield "two runs to one file", to_one_file
