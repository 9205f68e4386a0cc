"""`gazelock bench`: run the benchmarks and print their tables."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final

import pandas as pd

from gazelock.app.bench.latency import measure_latency
from gazelock.app.bench.throughput import measure_throughput
from gazelock.app.progress import notice
from gazelock.paradigms.catalog import BUILT_IN
from gazelock.paradigms.errors import GazelockError, suggest

REFRESH_RATES_HZ: Final = (60, 144)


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


def _latency(quick: bool, window_px: tuple[int, int]) -> str:
    rows = []
    with _some_screen():
        for refresh_hz in REFRESH_RATES_HZ:
            for usual_loop in (True, False):
                notice(f"Timing {'the usual' if usual_loop else 'our'} loop at {refresh_hz} Hz.")
                rows.append(measure_latency(refresh_hz, usual_loop, 2 if quick else 10, window_px))
    table = pd.DataFrame(rows)
    table["times_lower"] = table.groupby("refresh_hz")["age_ms"].transform("first") / table["age_ms"]
    title = "Gaze age at the flip, in a {} × {} window drawn by {}".format(
        *window_px, table.pop("renderer")[0]
    )
    return f"{title}\n{table.round(2).to_string(index=False)}"


def _throughput(quick: bool, window_px: tuple[int, int]) -> str:
    table = pd.DataFrame([measure_throughput(name, 12 if quick else 120) for name in BUILT_IN])
    return f"Times real time, on one core\n{table.round(0).to_string(index=False, na_rep='')}"


def _foveation(quick: bool, window_px: tuple[int, int]) -> str:
    # In a process of its own, because importing PsychoPy's window binds the process to one screen.
    command = [sys.executable, "-m", "gazelock.app.bench.foveation", str(5 if quick else 100)]
    with _some_screen():
        return subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True, timeout=600
        ).stdout.strip()


PARTS: Final[dict[str, Callable[[bool, tuple[int, int]], str]]] = {
    "latency": _latency,
    "foveation": _foveation,
    "throughput": _throughput,
}


def run_benchmarks(parts: Sequence[str], quick: bool, window_px: tuple[int, int]) -> Iterator[str]:
    for part in parts:
        if part not in PARTS:
            raise GazelockError(f"There is no benchmark '{part}'. {suggest(part, PARTS)}")
    yield f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    for part in parts or PARTS:
        yield PARTS[part](quick, window_px)
