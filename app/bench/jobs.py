"""What `bench commands` times. As a program, it makes the call of the job named, on the input given."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from gazelock.app import api
from gazelock.app.bench.loops import live_settings

SIZES: Final = ("small", "usual", "tenfold")
SMALL, USUAL = SIZES[:1], SIZES[1:2]
LIVE: Final = " ".join(f"--set={name}={value}" for name, value in live_settings(60, (800, 600)).items())
NEON_RIG: Final = """
screen = {width_px = 1920, height_px = 1080, width_cm = 53, height_cm = 30, distance_cm = 70, refresh_hz = 60}
[tracker]
kind = "neon"
markers = "bezel"
marker_size_cm = 4
marker_centres_cm = [[-31, -19], [31, -19], [-31, 19], [31, 19]]
"""


class Input(NamedTuple):
    size: str
    trials: int
    out: str
    """A new name, without a suffix."""

    @property
    def source(self) -> str:
        """What the job `simulate` wrote."""
        return f"simulate-{self.size}.h5"

    @property
    def table(self) -> str:
        return f"export-csv-{self.size}/gaze.csv"

    @property
    def effort(self) -> float:
        return self.trials / 10_000

    @property
    def live_trials(self) -> int:
        """These take their own time, so there are fewer."""
        return math.ceil(self.trials / 100)


class Job(NamedTuple):
    command: str
    """Empty where only the API has it. `{0}` is the input."""
    call: Callable[[Input], object] | None = None
    sizes: Sequence[str] = SIZES


def _export(name: str) -> Job:
    return Job(
        f"export {{0.source}} --format {name} --out {{0.out}}",
        lambda i: api.export(i.source, i.out, format=name),
    )


def _trials(source: str) -> object:
    with api.open_recording(source) as recording:
        return recording.trials()


JOBS: Final = {
    "simulate": Job(
        "simulate stabilization --trials {0.trials} --out {0.out}.h5",
        lambda i: api.simulate("stabilization", f"{i.out}.h5", trials=i.trials),
    ),
    "replay": Job("replay {0.source} --out {0.out}.h5", lambda i: api.replay(i.source, f"{i.out}.h5")),
    **{f"export-{name}": _export(name) for name in ("csv", "parquet", "bids", "tensors", "video")},
    "import": Job("import {0.table} --out {0.out}.h5", lambda i: api.import_gaze(i.table, f"{i.out}.h5")),
    "report": Job("report {0.source} --out {0.out}.html", lambda i: api.report(i.source, f"{i.out}.html")),
    "train": Job(
        "train gain-field --effort {0.effort} --out {0.out}.safetensors",
        lambda i: api.train("gain-field", f"{i.out}.safetensors", effort=i.effort),
    ),
    "plan": Job("plan stabilization --trials {0.trials}", sizes=SIZES[1:]),
    "run": Job(
        "run stabilization --rig sim-dpi-240 --participant bench --seed 0 --trials {0.live_trials} "
        f"--out {{0.out}}.h5 {LIVE}",
        sizes=SIZES[1:],
    ),
    "match": Job("match {0.source} --model femnet --out {0.out}.toml", sizes=USUAL),
    "reproduce": Job("reproduce pouget --quick --out {0.out}", sizes=SMALL),
    "check": Job("check --rig sim-dpi-240", sizes=SMALL),
    "markers": Job("markers --rig neon.toml --out {0.out}.pdf", sizes=SMALL),
    "api.results": Job("", lambda i: api.results(i.source)),
    "api.comparison": Job("", lambda i: api.comparison(i.source)),
    "api.open_recording": Job("", lambda i: _trials(i.source)),
    "api.replay_many": Job("", lambda i: api.replay_many(i.source, i.out, sweep={"scale": [0.5, 2]}), SMALL),
}
# Later jobs read what these write.
SOURCES: Final = ("simulate", "export-csv")


def call(name: str, given: Input) -> None:
    function = JOBS[name].call
    assert function is not None
    function(given)


if __name__ == "__main__":
    call(sys.argv[1], Input(sys.argv[2], int(sys.argv[3]), sys.argv[4]))
