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


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def half_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    kind = "cuda" if device.type == "cuda" else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=wanted and has_fast_bfloat16(device))
