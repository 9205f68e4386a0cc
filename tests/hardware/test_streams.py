import time

import numpy as np

from gazelock.hardware.clock import Clock
from gazelock.hardware.lsl.streams import Streams
from gazelock.paradigms import tables
from support.live import wait_until


def test_each_of_many_local_outlets_is_found_and_another_runs_is_not_read():
    ours, theirs = Streams("ours", Clock(0), lan=False), Streams("theirs", Clock(0), lan=False)
    outlets = {name: ours.outlet(name) for name in tables.SAMPLED}
    foreign = [theirs.outlet(name) for name in tables.SAMPLED]
    inlets = {name: ours.inlet(name) for name in tables.SAMPLED}
    wait_until(lambda: all(inlet.is_connected for inlet in inlets.values()), 20)
    for (name, outlet), other in zip(outlets.items(), foreign, strict=True):
        other.push_rows(np.full((1, len(tables.SAMPLED[name])), 2.0))
        outlet.push_rows(np.ones((1, len(tables.SAMPLED[name]))))
        [row] = wait_until(lambda name=name: inlets[name].pull_rows().tolist())
        assert set(row) == {1.0}


def test_outlets_that_start_after_many_inlets_are_still_found():
    streams, names = Streams("late", Clock(0), lan=False), [f"answers-{number}" for number in range(12)]
    inlets = [streams.inlet(name) for name in names]
    # Long enough for their queries to take every port that they are going to.
    time.sleep(1)
    outlets = [streams.outlet(name) for name in names]
    wait_until(lambda: sum(inlet.is_connected for inlet in inlets) == len(outlets), 20)
