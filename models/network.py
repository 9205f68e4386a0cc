"""A torch module as an observer. Shipped networks and a lab's own go through the same contract."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gazelock.models.observer import Decision, Description, RetinalInput
from gazelock.paradigms.geometry import Floats


class NetworkObserver:
    """`module(luminance, movement_deg)` takes (batch, steps, *lattice.shape) and (batch, steps, 2).

    It returns (batch, responses) logits, in the order of the task's responses. It must treat each trial
    alone and draw no random numbers: all noise is in its input, so that replay repeats it.
    """

    def __init__(self, module: nn.Module, description: Description, device: torch.device) -> None:
        self.module = module.to(device).eval().requires_grad_(False)
        self.description, self.device = description, device

    def decide(self, seen: RetinalInput, rng: np.random.Generator) -> Decision:
        return self.decide_many([seen])[0]

    def decide_many(self, views: Sequence[RetinalInput]) -> list[Decision]:
        """Views of equal length go through in one batch."""
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, seen in enumerate(views):
            by_length[len(seen.luminance)].append(index)
        decisions: dict[int, Decision] = {}
        with torch.inference_mode():
            for indices in by_length.values():
                inputs = (
                    self.tensor(np.stack(part)) for part in zip(*(views[i] for i in indices), strict=True)
                )
                logits = self.module(*inputs).float().cpu().numpy()
                decisions.update(zip(indices, map(Decision.most_likely, logits), strict=True))
        return [decisions[index] for index in range(len(views))]

    def tensor(self, values: Floats) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)
