"""A lab's machine and a second host, each a network namespace, joined only to each other."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

from gazelock.app import api
from gazelock.hardware.lsl.privacy import PRIVATE_CONFIG, keep_discovery_local
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError
from support import lsl_host
from support.live import BRIEF, GAZELOCK, sets, write_rig

LAB, OTHER = "10.99.0.1", "10.99.0.2"
CLOCK_AHEAD_S = 1000
# So many programs on one host need more ports than liblsl's 32.
DEFAULTS = "[log]\nlevel = -3\n[ports]\nPortRange = 256\n"
SEARCHES = {
    "multicast": f"{DEFAULTS}[multicast]\nAddressesOverride = {{224.0.0.183, 239.255.172.215}}\n",
    "broadcast": f"{DEFAULTS}[multicast]\nAddressesOverride = {{255.255.255.255}}\n",
    "known peers": f"{DEFAULTS}[multicast]\nResolveScope = machine\n[lab]\nKnownPeers = {{{LAB}}}\n",
}
# With no network, a simulated run has its tables and the markers.
STREAMS = len(tables.SAMPLED) + 1
IMPOSTORS = [
    *(f"gazelock-{name}:{name.title()}:{len(columns)}" for name, columns in tables.SAMPLED.items()),
    "gazelock-markers:Markers:0",
]
HOLD = "import socket, sys; socket.sethostname(sys.argv[1]); print(); sys.stdin.read()"


class Host:
    def __init__(self, name, stack, folder):
        self._stack, self._folder = stack, folder
        holder = self._keep(["unshare", "--net", "--uts", sys.executable, "-uc", HOLD, name])
        holder.stdout.readline()
        self.pid = holder.pid

    def _keep(self, command, **options):
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
        self._stack.enter_context(process)
        self._stack.callback(kill_with_children, process)
        return process

    def start(self, *command, config=DEFAULTS):
        """Unless told otherwise, liblsl has its own defaults, which serve the whole network."""
        path = self._folder / f"{abs(hash(config))}.cfg"
        if not path.exists():
            path.write_text(config)
        environment = os.environ | {"LSLAPICFG": str(path)}
        return self._keep(["nsenter", "-t", self.pid, "-n", "-u", *command], env=environment)

    def play(self, *role, config=DEFAULTS):
        return self.start(sys.executable, lsl_host.__file__, *role, config=config)


def kill_with_children(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


def answer(process):
    return json.loads(process.stdout.readline())


@pytest.fixture
def hosts(namespace, tmp_path):
    if not shutil.which("nsenter") or not shutil.which("Xvfb"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nsenter and Xvfb")
    with ExitStack() as stack:
        lab, other = Host(socket.gethostname(), stack, tmp_path), Host("other", stack, tmp_path)
        cable = f"ip link add wire type veth peer name wire netns {other.pid}"
        assert lab.start(*cable.split()).wait() == 0
        for host, address in ((lab, LAB), (other, OTHER)):
            script = (
                f"ip link set lo up && ip addr add {address}/24 dev wire && ip link set wire up "
                "&& ip route add default dev wire"
            )
            assert host.start("sh", "-c", script).wait() == 0
        yield lab, other


def seen_from_outside(lab, other, streams, is_open):
    """How many streams each way of searching finds, and how many can be read by one who knows their ports."""
    local = answer(lab.play("find", streams, 40, config=DEFAULTS if is_open else PRIVATE_CONFIG))
    assert len(local) == streams
    # An open stream answers in the first or second wave of queries, well within the shorter limit.
    searches = {
        way: other.play("find", streams, 30 if is_open else 2, config=config)
        for way, config in SEARCHES.items()
    }
    addressed = [re.sub(r"<v4address.*", f"<v4address>{LAB}</v4address>", xml) for xml in local.values()]
    read = sum(answer(other.play("read", *addressed)))
    return {way: len(answer(search)) for way, search in searches.items()} | {"read": read}


@pytest.mark.parametrize("lan", [False, True])
def test_a_second_host_reaches_a_run_only_if_the_rig_allows_and_impostors_are_not_recorded(
    hosts, tmp_path, lan
):
    lab, other = hosts
    impostors = [host.play("impersonate", *IMPOSTORS) for host in hosts]
    out, rig = tmp_path / "a.h5", write_rig(tmp_path)
    options = [
        "--rig",
        rig,
        "--participant",
        "P1",
        "--out",
        out,
        "--trials",
        500,
        "--model",
        "none",
        "--pilot",
    ]
    # A screen is reached through its own namespace.
    screen = lab.start(
        *["Xvfb", "-displayfd", "1", "-nolisten", "unix", "-nolisten", "tcp", "-screen", "0", "800x600x24"]
    )
    display = f"DISPLAY=:{int(screen.stdout.readline())}"
    run = lab.start(
        "env", display, GAZELOCK, "run", "stabilization", *options, *sets([*BRIEF, f"rig.lan={lan}"])
    )
    for impostor in impostors:
        answer(impostor)
    has_trial = None if lan else lab.play("await_trial", config=PRIVATE_CONFIG)

    reached = seen_from_outside(lab, other, STREAMS, lan)
    assert reached == dict.fromkeys([*SEARCHES, "read"], STREAMS if lan else 0)
    if lan:
        return

    assert answer(has_trial)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=120)
    with api.open_recording(out) as recording:
        for name, columns in tables.SAMPLED.items():
            stored = recording.array(name, list(columns))
            assert len(stored)
            assert not np.any(stored[:, 1:] == lsl_host.FOREIGN_VALUE)
        assert str(lsl_host.FOREIGN_VALUE) not in recording.table("events").to_csv()


def test_a_stream_on_another_machine_is_read_while_ours_stay_private(hosts):
    lab, other = hosts
    role = [sys.executable, lsl_host.__file__, "impersonate", "remote:Gaze:2"]
    ahead = ["unshare", "--time", "--monotonic", CLOCK_AHEAD_S, "--fork"]
    for source in [lab.start(*role), other.start(*ahead, *role)]:
        answer(source)
    report = answer(lab.play("track", OTHER))
    assert report["value"] == lsl_host.FOREIGN_VALUE
    assert -0.01 < report["age_s"] < 1
    assert report["stamps_ahead_s"] == pytest.approx(CLOCK_AHEAD_S, abs=0.02)
    assert not report["device_confined_to"]
    assert not any(seen_from_outside(lab, other, 1, is_open=False).values())


def test_a_peers_name_cannot_break_the_settings_and_so_open_them():
    with pytest.raises(GazelockError, match="cannot name a machine"):
        keep_discovery_local(["a}\nKnownPeers = {b"])
