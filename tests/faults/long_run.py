"""One long session of 2 kHz binocular gaze with two networks: is a sample lost, and does anything grow?"""

import subprocess
import time
from collections import defaultdict
from contextlib import suppress

import numpy as np
import psutil

from faults.person import RATE_HZ, Person, numbered_tracker
from gazelock.app import api
from gazelock.paradigms.tables import ROWS_PER_LIFE
from support.kills import acknowledged
from support.live import Run, press, sets, wait_until, write_driver_rig

NETWORKS = ("cd-cnn", "gain-field")
WATCH_EVERY_S = 10
PARTS = 6
BUILD_LIMIT_S = 1800


def long_run(folder, minutes):
    path, memory_mb = folder / "long.h5", defaultdict(list)
    with numbered_tracker() as device:
        arguments = ["vernier", "--rig", write_driver_rig(folder, device), "--participant", "P1"]
        arguments += ["--pilot", "--out", path, "--trials", 6000, *sets(["max_dropped_fraction=1"])]
        with Run(*arguments) as run, Person(device, "Up") as person:
            wait_until(lambda: person.markers("trial") or not run.is_running, 300)
            end_s = time.monotonic() + 60 * minutes
            while run.is_running and time.monotonic() < end_s:
                for name, process in run.members().items():
                    with suppress(psutil.Error):
                        memory_mb[name].append(process.memory_info().rss / 1e6)
                with suppress(subprocess.TimeoutExpired):
                    run.process.communicate(timeout=WATCH_EVERY_S)
                if len(memory_mb["supervisor"]) % 30 == 1:
                    now = ", ".join(f"{name} {values[-1]:.0f}" for name, values in memory_mb.items())
                    print(f"{device.sent} samples, {len(person.markers('trial'))} trials; MB: {now}")
            assert run.is_running, run.finish()
            sent_before_stop = device.sent
            press("Escape")
            build = _time_the_build(run)
            print(run.finish())
    for name, values in memory_mb.items():
        print(f"{name}, MB at the end of each sixth: {_by_part(values, lambda part: part[-1])}")
    print(f"Build of {path.stat().st_size / 1e6:.0f} MB: {build}")
    return _check(path, sent_before_stop, acknowledged(person))


def _time_the_build(run):
    supervisor = psutil.Process(run.process.pid)
    wait_until(lambda: not supervisor.children(), 120)
    start_s, first_cpu_s = time.monotonic(), sum(supervisor.cpu_times()[:2])
    peak_mb = cpu_s = 0
    while run.is_running:
        assert time.monotonic() < start_s + BUILD_LIMIT_S, "the build does not end"
        cpu_s = sum(supervisor.cpu_times()[:2]) - first_cpu_s
        peak_mb = max(peak_mb, supervisor.memory_info().rss / 1e6)
        time.sleep(0.05)
    return (
        f"{time.monotonic() - start_s:.1f} s, {cpu_s:.1f} s of processor, at most {peak_mb:.0f} MB of memory"
    )


def _by_part(values, summary):
    return [round(float(summary(part))) for part in np.array_split(values, PARTS) if len(part)]


def _check(path, sent_before_stop, promised):
    with api.open_recording(path) as recording:
        gaze = recording.table("gaze", columns=["counter", "time_s", "left_pupil", "right_pupil"])
        trials, answers, frames = (recording.table(name) for name in ("trials", "answers", "frames"))
        viewed = set(recording.table("views")["trial"])
    intervals_ms = 1000 * (trials["start_s"].to_numpy()[1:] - trials["end_s"].to_numpy()[:-1])
    print(f"Median interval between trials in each sixth, ms: {_by_part(intervals_ms, np.median)}")
    print(f"Invalid trials: {trials.query('valid == 0')['invalid_reason'].value_counts().to_dict()}")
    numbers, by_network = gaze["left_pupil"].to_numpy(), answers[answers["observer"].isin(NETWORKS)]
    counts = {
        "minutes of gaze": round(len(gaze) / RATE_HZ / 60, 1),
        "samples stored": len(gaze),
        "samples lost": int(max(numbers[-1], sent_before_stop) - numbers[0] + 1 - len(np.unique(numbers))),
        "frames": len(frames),
        "trials": len(trials),
        "networks' answers": len(by_network),
        "of them filled in afterwards": int(by_network["replayed"].sum()),
    }
    assert counts["samples lost"] == 0, counts
    assert (np.diff(numbers) == 1).all(), counts
    assert gaze["right_pupil"].equals(gaze["left_pupil"])
    assert gaze["time_s"].iloc[0] < frames["flip_s"].iloc[0]
    for rows in (gaze, frames):
        assert np.array_equal(rows["counter"] % ROWS_PER_LIFE, np.arange(len(rows)))
    assert {body["row"]["trial"] for body in promised} <= set(trials["trial"])
    for name in NETWORKS:
        assert set(by_network.loc[by_network["observer"] == name, "trial"]) == viewed
    return counts
