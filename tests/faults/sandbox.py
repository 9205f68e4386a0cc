"""A corner of the machine that only the campaign uses, so that whatever is found there is a session's."""

import ctypes
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

CLONE_NEWNS, CLONE_NEWIPC = 0x20000, 0x8000000
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def isolate():
    """Mounts and shared memory of our own. Call it before any thread starts."""
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWIPC):
        sys.exit("The campaign needs Linux namespaces. Run it as root, or under `unshare --map-root-user`.")
    # The programs that we start obey permissions, as an ordinary user's do.
    ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    for shared in ("/dev/shm", "/tmp/.X11-unix"):
        Path(shared).mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", shared], check=True)


@contextmanager
def watched_home():
    """Where sessions put temporary files and run files. The campaign's own go elsewhere."""
    with tempfile.TemporaryDirectory() as home:
        for name in ("TMPDIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
            os.environ[name] = str(Path(home, name))
            Path(home, name).mkdir()
        yield


def leftovers():
    """What sessions have left behind. Files are removed, so that each is blamed once."""
    files = [
        *Path("/dev/shm").iterdir(),
        *(path for path in Path(os.environ["TMPDIR"]).rglob("*") if path.is_file()),
        *Path(os.environ["XDG_STATE_HOME"]).glob("gazelock/runs/*"),
    ]
    for path in files:
        path.unlink()
    found = [*map(str, files), *Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    ours = Path("/proc/self/ns/ipc").readlink()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_inside = Path(f"/proc/{process.pid}/ns/ipc").readlink() == ours
            if is_inside and process.pid != os.getpid() and process.name() != "Xvfb":
                found.append(" ".join(process.cmdline()))
    return found
