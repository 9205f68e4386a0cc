"""`gazelock bench`: run the benchmarks and print their tables."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final, NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

from gazelock.app.bench.latency import measure_latency
from gazelock.app.bench.throughput import measure_throughput
from gazelock.app.progress import notice
from gazelock.models.catalog import NETWORKS
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.paradigms.errors import GazelockError, suggest

REFRESH_RATES_HZ: Final = (60, 144)


class Options(NamedTuple):
    quick: bool
    window_px: tuple[int, int]
    device: str


@contextmanager
def virtual_screen(size_px: tuple[int, int] = (1920, 1080)) -> Iterator[str]:
    """Start Xvfb, and yield the value for DISPLAY."""
    if not shutil.which("Xvfb"):
        raise GazelockError("There is no screen. Run on a desktop, or install Xvfb and Mesa.")
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-noreset",
        "-screen",
        "0",
        "{}x{}x24".format(*size_px),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout is not None
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextmanager
def _some_screen() -> Iterator[None]:
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        yield
        return
    with virtual_screen() as display:
        os.environ["DISPLAY"] = display
        try:
            yield
        finally:
            del os.environ["DISPLAY"]


def _latency(options: Options) -> str:
    rows = []
    with _some_screen():
        for refresh_hz in REFRESH_RATES_HZ:
            for usual_loop in (True, False):
                notice(f"Timing {'the usual' if usual_loop else 'our'} loop at {refresh_hz} Hz.")
                rows.append(
                    measure_latency(refresh_hz, usual_loop, 2 if options.quick else 10, options.window_px)
                )
    table = pd.DataFrame(rows)
    table["times_lower"] = table.groupby("refresh_hz")["age_ms"].transform("first") / table["age_ms"]
    title = "Gaze age at the flip, in a {} × {} window drawn by {}".format(
        *options.window_px, table.pop("renderer")[0]
    )
    return f"{title}\n{table.round(2).to_string(index=False)}"


def _throughput(options: Options) -> str:
    table = pd.DataFrame([measure_throughput(name, 12 if options.quick else 120) for name in BUILT_IN])
    return f"Times real time, on one core\n{table.round(0).to_string(index=False, na_rep='')}"


def _foveation(options: Options) -> str:
    # In a process of its own, because importing PsychoPy's window binds the process to one screen.
    command = [sys.executable, "-m", "gazelock.app.bench.foveation", str(5 if options.quick else 100)]
    with _some_screen():
        return subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True, timeout=600
        ).stdout.strip()


def _networks(options: Options) -> str:
    from gazelock.app.bench.networks import measure_networks

    table = pd.DataFrame(measure_networks(options.device, 2 if options.quick else 30))
    text = (
        f"One lockstep step, and batched replay, on {options.device}\n{table.round(1).to_string(index=False)}"
    )
    if not table["agrees_with_cpu"].all():
        raise GazelockError(f"Some answers differ from the CPU's. Use --device cpu for experiments.\n{text}")
    return text


def _training(options: Options) -> str:
    from gazelock.app.bench import cd_cnn_training, femnet_training, networks

    if options.device != "cpu":
        table = pd.DataFrame(
            {
                device: [networks.time_training(name, device) for name in NETWORKS]
                for device in ("cpu", options.device)
            },
            NETWORKS,
        )
        return f"Seconds to train at effort {networks.TRAINING_EFFORT}\n{table.round(1).to_string()}"
    seconds = 0.3 if options.quick else 6.0
    with threadpool_limits(1):
        rates = {
            "femnet episodes": femnet_training.measure(seconds),
            "cd-cnn images": cd_cnn_training.measure(seconds),
        }
    table = pd.DataFrame(rates).T
    table["times_faster"] = table["ours"] / table["plain"]
    return f"Trained in a second, on one core\n{table.round(2).to_string()}"


PARTS: Final[dict[str, Callable[[Options], str]]] = {
    "latency": _latency,
    "foveation": _foveation,
    "throughput": _throughput,
    "networks": _networks,
    "training": _training,
}


def run_benchmarks(parts: Sequence[str], options: Options) -> Iterator[str]:
    for part in parts:
        if part not in PARTS:
            raise GazelockError(f"There is no benchmark '{part}'. {suggest(part, PARTS)}")
    yield f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    for part in parts or (PARTS if options.device == "cpu" else ("networks", "training")):
        yield PARTS[part](options)
