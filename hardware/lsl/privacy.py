"""Keeping LSL on this machine. By default liblsl serves anyone on the network, with no authentication."""

import os
import socket
import sys
from typing import Final

import psutil
import pylsl

from gazelock.paradigms.errors import GazelockError

# liblsl falls back to the whole site if this has any error, so a test checks it from a second host.
PRIVATE_CONFIG: Final = """[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
[tuning]
MulticastMinRTT = 0.1
UnicastMinRTT = 0.2
[log]
level = -3
"""


def keep_discovery_local() -> None:
    """Call it before this process first uses LSL, which reads its settings once."""
    pylsl.set_config_content(PRIVATE_CONFIG)


def bind_sockets_to_loopback() -> None:
    """Call it after making an outlet: no setting confines liblsl's listening sockets.

    Only Linux can do this to an open socket. Elsewhere the firewall has to.
    """
    if sys.platform != "linux":
        return
    for connection in psutil.Process().net_connections("inet"):
        try:
            with socket.socket(fileno=os.dup(connection.fd)) as copy:
                if not connection.raddr and not copy.getsockopt(
                    socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16
                ):
                    copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        except PermissionError:
            raise GazelockError(
                "This kernel does not let gazelock keep its streams off the network. "
                "Use Linux 5.7 or later, or set 'lan = true' in the rig to accept that they are open."
            ) from None
        except OSError:
            # A resolver's socket that has closed since it was listed.
            continue
