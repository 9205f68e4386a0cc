"""The X server's gamma ramp, through RandR."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import POINTER, c_int, c_ulong, c_ushort, c_void_p


class _Resources(ctypes.Structure):
    _fields_ = [("times", c_ulong * 2), ("count", c_int), ("controllers", POINTER(c_ulong))]


class _Gamma(ctypes.Structure):
    _fields_ = [("size", c_int), ("colours", POINTER(c_ushort) * 3)]


@contextmanager
def marked_ramp():
    """Sets a ramp that no program would choose. Yields a function that says whether it is still there."""
    x11, randr = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libXrandr.so.2")
    x11.XOpenDisplay.restype, x11.XDefaultRootWindow.restype = c_void_p, c_ulong
    randr.XRRGetScreenResources.restype, randr.XRRGetCrtcGamma.restype = POINTER(_Resources), POINTER(_Gamma)
    display = c_void_p(x11.XOpenDisplay(os.environ["DISPLAY"].encode()))
    resources = randr.XRRGetScreenResources(display, c_ulong(x11.XDefaultRootWindow(display)))
    controller = c_ulong(resources.contents.controllers[0])
    gamma = randr.XRRGetCrtcGamma(display, controller)
    marked = [200 * level + 7 for level in range(gamma.contents.size)]
    for colour in gamma.contents.colours:
        for level, value in enumerate(marked):
            colour[level] = value
    randr.XRRSetCrtcGamma(display, controller, gamma)

    def is_unchanged():
        now = randr.XRRGetCrtcGamma(display, controller).contents
        return all(colour[: now.size] == marked for colour in now.colours)

    assert is_unchanged()
    try:
        yield is_unchanged
    finally:
        x11.XCloseDisplay(display)
