"""What every driver promises, held against each `support/KIND_emulator.py`."""

import importlib
import json
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from gazelock.hardware.rig import Rig
from gazelock.hardware.trackers.catalog import shipped_trackers
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError
from support import CHECKOUT
from support.drivers import SCREEN, opened, rig_with

KINDS = sorted(path.stem.removesuffix("_emulator") for path in CHECKOUT.glob("tests/support/*_emulator.py"))
TOLERANCE_DEG = 0.2


def test_every_real_tracker_has_an_emulator_and_a_page_that_says_so():
    assert [kind for kind, settings in sorted(shipped_trackers().items()) if settings.is_real] == KINDS
    for kind in KINDS:
        assert "emulator" in (CHECKOUT / f"docs/trackers/{kind}.md").read_text(encoding="utf-8")


def test_knowing_the_drivers_loads_no_vendors_library():
    program = (
        "import sys; from gazelock.hardware.trackers.catalog import shipped_trackers; shipped_trackers(); "
        "print(*{'pylink', 'pylsl', 'cv2', 'pupil_labs', 'PyQt6'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60).split()


def sees(reader, position_deg):
    latest = reader.rows[-10:, tables.POSITION]
    return len(latest) == 10 and np.allclose(latest, position_deg, 0, TOLERANCE_DEG, equal_nan=True)


def fewest_outstanding(reader, device):
    """Those sent before it connected, and any that are always on their way."""
    counts = []
    for _ in range(20):
        reader.fresh(1, after_s=0)
        counts.append(device.sent - len(reader.rows))
    return min(counts)


@pytest.mark.parametrize("kind", KINDS)
def test_a_driver_gives_every_sample_in_degrees_on_our_clock_and_outlives_a_loss(kind, tmp_path):
    emulate = importlib.import_module(f"support.{kind}_emulator").emulate
    with emulate(SCREEN) as device, opened(device, tmp_path / "a.h5") as reader:
        rig = rig_with(device.settings)
        assert Rig.model_validate_json(rig.model_dump_json()) == rig
        for target_deg in [(6, -4), (None, None), (-9, 5)]:
            moved_s = reader.clock.now_s()
            device.look_at(*target_deg)
            expected_deg = np.array(target_deg, float)
            reader.until(lambda expected_deg=expected_deg: sees(reader, expected_deg))
        assert moved_s - 0.2 < reader.rows[-1, tables.TIME] < reader.clock.now_s() + 0.002
        step_s = np.median(np.diff(reader.rows[:, tables.TIME]))
        assert step_s * reader.tracker.rate_hz == pytest.approx(1, abs=0.05)

        outstanding = fewest_outstanding(reader, device)
        reader.tracker.note("trial 1: größer\n" * 20, reader.clock.now_s())
        time.sleep(0.3)
        sent = device.sent
        reader.until(lambda: len(reader.rows) + outstanding >= sent)
        reader.until(lambda: device.sent - len(reader.rows) <= outstanding + 1)

        said = len(reader.said)
        device.disconnect()
        reader.until(lambda: len(reader.said) > said)
        assert not len(reader.read())
        device.look_at(3, 7)
        device.reconnect()
        reader.until(lambda: sees(reader, (3, 7)))

        assert (np.diff(reader.rows[:, tables.TIME]) > 0).all()
        assert np.isfinite(reader.rows[:, -1]).all()
        assert len(reader.rows) <= device.sent
        reader.tracker.close()
        assert json.loads(json.dumps(dict(reader.tracker.facts), allow_nan=False))


def test_the_driver_in_the_docs_works_as_a_labs_own_file(tmp_path):
    example = CHECKOUT / "docs/examples/my_tracker.py"
    assert example.read_text() in (CHECKOUT / "docs/trackers/README.md").read_text(encoding="utf-8")
    with socket.socket(type=socket.SOCK_DGRAM) as program:
        program.bind(("127.0.0.1", 0))
        address = program.getsockname()
        device = SimpleNamespace(settings={"kind": str(example), "port": address[1]}, environment={})
        with pytest.raises(GazelockError, match="in use"), opened(device, tmp_path / "a.h5"):
            pass
    with opened(device, tmp_path / "a.h5") as reader, socket.socket(type=socket.SOCK_DGRAM) as program:
        assert not len(reader.read())
        for position in ("1.5 -2", "nan nan"):
            program.sendto(f"{position} {reader.clock.origin_s + 5}".encode(), address)
        reader.until(lambda: len(reader.rows) == 2)
    np.testing.assert_allclose(reader.rows[:, 1:4], [[5, 1.5, -2], [5, np.nan, np.nan]])
