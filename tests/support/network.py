"""Keeping the tests' LSL traffic on loopback."""

import atexit
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gazelock.hardware.lsl.privacy import PRIVATE_CONFIG

CLONE_NEWNET = 0x40000000


def confine():
    """Returns whether this process, and all it starts, is in a network namespace with only loopback."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    config = Path(folder) / "lsl_api.cfg"
    config.write_text(PRIVATE_CONFIG)
    os.environ["LSLAPICFG"] = str(config)
    if sys.platform != "linux" or not shutil.which("ip") or ctypes.CDLL(None).unshare(CLONE_NEWNET):
        return False
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    return True
