"""Where networks run."""

import torch

from gazelock.paradigms.errors import GazelockError, suggest


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA if present, else Apple's MPS, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, is_present in present.items() if is_present))
    if name not in present:
        raise GazelockError(f"There is no device '{name}'. {suggest(name, ['auto', *present])}")
    if not present[name]:
        raise GazelockError(
            f"PyTorch finds no {name} device here. Install a build for it, or use --device cpu."
        )
    return torch.device(name)
