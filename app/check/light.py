"""Latency from a photodiode: when light followed a flip, and when it followed the eye."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

import numpy as np

from gazelock.hardware.clock import Clock
from gazelock.hardware.rig import Rig
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats

# A software flip can be stamped a little after its light.
EARLIEST_S, LATEST_S = -0.005, 0.2
FEWEST_PAIRS: Final = 5
LEAST_RATE_HZ: Final = 500
# Between a signal's two levels, in its noise's SDs.
LEAST_STEP: Final = 8.0
LONGEST_KEPT_S: Final = 300.0


@contextmanager
def photodiode_samples(rig: Rig) -> Iterator[list[Floats]]:
    """Collects blocks of (time on the machine's clock, light, eye signal) meanwhile."""
    blocks: list[Floats] = []
    diode = rig.photodiode
    if not diode or not diode.stream:
        yield blocks
        return
    from gazelock.hardware.lsl.choice import StreamChoice
    from gazelock.hardware.lsl.foreign import ForeignStream
    from gazelock.hardware.lsl.privacy import keep_discovery_local

    keep_discovery_local([diode.host] if diode.host else [])
    with ForeignStream(StreamChoice(name=diode.stream, host=diode.host or None), Clock(0.0)) as stream:
        if 0 < stream.rate_hz < LEAST_RATE_HZ:
            raise GazelockError(
                f"The photodiode runs at {stream.rate_hz:g} Hz. Sample it at {LEAST_RATE_HZ} Hz or more."
            )
        eye_channel = diode.channel if diode.eye_channel is None else diode.eye_channel
        channels, stopping = [stream.index(diode.channel), stream.index(eye_channel)], threading.Event()

        def collect() -> None:
            while not stopping.wait(0.1):
                if len((samples := stream.pull()).time_s):
                    blocks.append(np.column_stack([samples.time_s, samples.values[:, channels]]))
                    while blocks[0][-1, 0] < blocks[-1][-1, 0] - LONGEST_KEPT_S:
                        blocks.pop(0)

        thread = threading.Thread(target=collect, daemon=True)
        thread.start()
        try:
            yield blocks
        finally:
            stopping.set()
            thread.join(5.0)


def onsets_s(time_s: Floats, signal: Floats, what: str) -> Floats:
    """When the signal was halfway from the level at which it starts to its other one, in either polarity."""
    low, high = np.percentile(signal, [2, 98]) if len(signal) > 10 else (0, 0)
    if not high - low > LEAST_STEP * np.median(np.abs(np.diff(signal, prepend=0))):
        raise GazelockError(f"{what} shows no clear steps. Check its place, its channel and its gain.")
    level = (signal - low) / (high - low)
    level = 1 - level if np.median(level[:10]) > 0.5 else level
    rising = np.flatnonzero((level[:-1] < 0.5) & (level[1:] >= 0.5))
    share = (0.5 - level[rising]) / (level[rising + 1] - level[rising])
    crossings_s = time_s[rising] + share * (time_s[rising + 1] - time_s[rising])
    # A backlight that pulses crosses again and again; only the first of a burst is an onset.
    found: Floats = crossings_s[np.diff(crossings_s, prepend=-np.inf) > 0.05]
    return found


def typical_delay_s(causes_s: Floats, effects_s: Floats, what: str, earliest_s: float = EARLIEST_S) -> float:
    """The median from each cause to the first effect after it."""
    delays_s = np.r_[effects_s, np.inf][np.searchsorted(effects_s, causes_s + earliest_s)] - causes_s
    paired_s = delays_s[delays_s < LATEST_S]
    if len(paired_s) < max(FEWEST_PAIRS, len(causes_s) / 2):
        raise GazelockError(
            f"{what} followed only {len(paired_s)} times of {len(causes_s)} within {LATEST_S:g} s. "
            "Check that the photodiode is on the patch, and that its stream is stamped by LSL's clock."
        )
    return float(np.median(paired_s))
