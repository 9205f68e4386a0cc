"""Helpers shared by the tests."""

from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def public_data(relative_path):
    """A third-party recording kept beside the checkout; their licences keep them out of it."""
    path = CHECKOUT.parent / "shared" / "data" / relative_path
    if not path.exists():
        pytest.skip(f"the public data set {relative_path} is not beside the checkout")
    return path
