"""Scores both saccade detectors against people's labels, on recordings held out from tuning.

Lund2013 is by Andersson et al. (2017); dataset 3 of U'n'Eye is by Bellet et al. (2019).
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from gazelock.paradigms.gaze.offline import detect_events, runs
from gazelock.paradigms.gaze.online import OnlineDetector
from gazelock.paradigms.geometry import Floats, Geometry

Split = Literal["tune", "test"]

FIXATION, SACCADE, OSCILLATION, PURSUIT, BLINK, OTHER = range(1, 7)
# Every second participant number. U'n'Eye names no participants, so its odd trials are held out.
TEST_PARTICIPANTS = (20, 22, 24, 27, 29, 33, 38, 43)
LUND_AT_200_HZ = ("UH47", "UL47")  # their headers say 500
LUND_SCREEN = Geometry(width_px=1024, height_px=768, width_cm=38, height_cm=30, distance_cm=67)
LARGE_DEG = 2.0


class Labelled(NamedTuple):
    rate_hz: float
    position_deg: Floats
    label: NDArray[np.int_]

    @property
    def time_s(self) -> Floats:
        return np.arange(len(self.label)) / self.rate_hz


class OnlineScore(NamedTuple):
    saccades: int
    median_latency_ms: float
    p95_latency_ms: float
    before_landing: float
    fixations: int
    false_alarms: float


def load_lund(folder: Path, split: Split, coder: str = "MN") -> list[Labelled]:
    """`folder` is lund2013/img or lund2013/dots."""
    recordings = []
    for path in sorted(folder.glob(f"*_labelled_{coder}.mat")):
        if (int(path.name[2:4]) in TEST_PARTICIPANTS) != (split == "test"):
            continue
        table = loadmat(path, simplify_cells=True)["ETdata"]["pos"]
        position_px = table[:, 3:5]
        position_deg = LUND_SCREEN.to_deg((position_px - (512, 384)) * (1, -1))
        position_deg[(position_px == 0).all(axis=1)] = np.nan
        rate_hz = 200 if path.name.startswith(LUND_AT_200_HZ) else 500
        recordings.append(Labelled(rate_hz, position_deg, table[:, 5].astype(int)))
    if not recordings:
        raise FileNotFoundError(f"{folder} holds no Lund2013 recordings of the {split} split")
    return recordings


def load_uneye(folder: Path, split: Split) -> list[Labelled]:
    x_deg, y_deg, labels = (
        np.loadtxt(folder / f"dataset3_500hz_{name}_setB.csv", delimiter=",")[int(split == "test") :: 2]
        for name in ("X", "Y", "Labels")
    )
    return [
        Labelled(500, np.column_stack([x, y]), np.where(label == 1, SACCADE, FIXATION))
        for x, y, label in zip(x_deg, y_deg, labels, strict=True)
    ]


def offline_saccades(recording: Labelled) -> NDArray[np.bool_]:
    time_s = recording.time_s
    found = np.zeros(len(time_s), bool)
    for event in detect_events(time_s, recording.position_deg):
        if event.kind == "saccade":
            found |= (time_s >= event.onset_s) & (time_s <= event.offset_s)
    return found


def saccade_kappa(recordings: Sequence[Labelled]) -> float:
    """Cohen's kappa for saccade against everything else, over all samples pooled."""
    found = np.concatenate([offline_saccades(recording) for recording in recordings])
    true = np.concatenate([recording.label == SACCADE for recording in recordings])
    chance = found.mean() * true.mean() + (1 - found.mean()) * (1 - true.mean())
    return float(((found == true).mean() - chance) / (1 - chance))


def event_f1(recordings: Sequence[Labelled]) -> float:
    """A hit is a detected and a labelled saccade that overlap; each counts in one hit at most."""
    hits = events = 0
    for recording in recordings:
        unmatched = list(runs(offline_saccades(recording)))
        true = runs(recording.label == SACCADE)
        events += len(unmatched) + len(true)
        for start, stop in true:
            overlapping = [i for i, (a, b) in enumerate(unmatched) if a < stop and b > start]
            if overlapping:
                del unmatched[overlapping[0]]
                hits += 1
    return 2 * hits / events


def online_flags(recording: Labelled) -> NDArray[np.bool_]:
    """Whether a saccade is in flight after each sample."""
    detector = OnlineDetector(recording.rate_hz)
    flags = []
    for time_s, (x_deg, y_deg) in zip(
        recording.time_s.tolist(), recording.position_deg.tolist(), strict=True
    ):
        detector.push(time_s, x_deg, y_deg)
        flags.append(detector.moving_since_s is not None)
    return np.array(flags)


def online_score(recordings: Sequence[Labelled]) -> OnlineScore:
    """At 500 Hz. A saccade not flagged before it lands has an infinite latency.

    A false alarm is a flag raised inside a labelled fixation, unless it runs on into a saccade or a blink.
    """
    latencies_ms, alarms = [], []
    for recording in recordings:
        if recording.rate_hz != 500:
            continue
        flags, label = online_flags(recording), recording.label
        for start, stop in runs(label == SACCADE):
            if np.hypot(*(recording.position_deg[stop - 1] - recording.position_deg[start])) > LARGE_DEG:
                flagged = np.flatnonzero(flags[start : stop - 1])
                latencies_ms.append(1000 * flagged[0] / recording.rate_hz if len(flagged) else np.inf)
        raised = np.zeros(len(flags), bool)
        for start, stop in runs(flags):
            raised[start] = not np.isin(label[start:stop], (SACCADE, BLINK)).any()
        alarms += [raised[start:stop].any() for start, stop in runs(label == FIXATION)]
    median_ms, p95_ms = np.percentile(latencies_ms, (50, 95), method="higher")
    in_time = float(np.isfinite(latencies_ms).mean())
    return OnlineScore(
        len(latencies_ms), float(median_ms), float(p95_ms), in_time, len(alarms), float(np.mean(alarms))
    )


def samples_per_s(recordings: Sequence[Labelled]) -> tuple[float, float]:
    """Online and offline speed in processor time, on the recordings joined and repeated."""
    position_deg = np.concatenate([recording.position_deg for recording in recordings] * 10)
    joined = Labelled(500, position_deg, np.zeros(len(position_deg), int))
    start_s = time.process_time()
    online_flags(joined)
    between_s = time.process_time()
    detect_events(joined.time_s, position_deg)
    return len(position_deg) / (between_s - start_s), len(position_deg) / (time.process_time() - between_s)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score the saccade detectors against labelled recordings.")
    parser.add_argument("data_dir", type=Path, help="holds lund2013/ and uneye_dataset3/")
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    options = parser.parse_args(arguments)
    try:
        img = load_lund(options.data_dir / "lund2013" / "img", options.split)
        dots = load_lund(options.data_dir / "lund2013" / "dots", options.split)
        uneye = load_uneye(options.data_dir / "uneye_dataset3", options.split)
    except OSError as error:
        parser.error(str(error))
    online = online_score(img + dots)
    print(f"Online, Lund2013 at 500 Hz: {online.saccades} saccades over 2 deg, {online.fixations} fixations")
    print(
        f"  latency: median {online.median_latency_ms:.0f} ms, 95th percentile {online.p95_latency_ms:.0f} ms"
    )
    print(f"  flagged before landing: {online.before_landing:.1%}")
    print(f"  fixations with a false alarm: {online.false_alarms:.1%}")
    print("Offline")
    print(f"  Lund2013 img, {len(img)} recordings: kappa {saccade_kappa(img):.3f}")
    print(f"  Lund2013 dots, {len(dots)} recordings: kappa {saccade_kappa(dots):.3f}")
    print(f"  U'n'Eye dataset 3, {len(uneye)} trials: event F1 {event_f1(uneye):.3f}")
    online_per_s, offline_per_s = samples_per_s(img)
    print(f"Million samples a second: online {online_per_s / 1e6:.1f}, offline {offline_per_s / 1e6:.1f}")


if __name__ == "__main__":
    main()
