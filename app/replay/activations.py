"""Keeping what a network's layers put out, one trial at a time."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.writer import RecordingWriter

if TYPE_CHECKING:
    from gazelock.models.network import NetworkObserver

GROUP: Final = "activations"
MAX_BYTES: Final = 4 * 10**9
# After this many trials, the rest are taken to be alike.
TRIALS_TO_JUDGE: Final = 10


class Activations:
    """Only whole passes through the module count. An eye policy calls parts of it step by step."""

    def __init__(
        self, writer: RecordingWriter, network: "NetworkObserver", layers: Sequence[str], trials: int
    ) -> None:
        self._file, self._observer, self._trials = writer.file, network.description.name, trials
        self._layers = dict.fromkeys(layers)
        self._outputs: list[tuple[str, Floats]] = []
        self._is_passing = False
        self._trials_done = self._bytes = 0
        modules = {name: module for name, module in network.module.named_modules() if name}
        for name in self._layers:
            if name not in modules:
                raise GazelockError(
                    f"{self._observer} has no layer '{name}'. Its layers are: {', '.join(modules) or 'none'}."
                )
            modules[name].register_forward_hook(partial(self._keep, name))
        if layers:
            network.module.register_forward_pre_hook(partial(self._set_passing, True))
            network.module.register_forward_hook(partial(self._set_passing, False))

    def _set_passing(self, is_passing: bool, *call: object) -> None:
        self._is_passing = is_passing

    def _keep(self, name: str, module: object, inputs: object, output: Any) -> None:
        if not self._is_passing:
            return
        while isinstance(output, tuple | list) and output:
            output = output[0]
        if not hasattr(output, "detach"):
            raise GazelockError(f"The layer '{name}' gives no tensor. Name a layer inside it.")
        # A copy, since the next layer may work in place.
        self._outputs.append((name, output.detach().float().cpu().numpy().copy()))

    def store(self, trial: int) -> None:
        self._trials_done += 1
        self._bytes += sum(values.nbytes for _, values in self._outputs)
        can_judge = self._trials_done >= min(TRIALS_TO_JUDGE, self._trials)
        expected_bytes = self._bytes * self._trials / self._trials_done
        if self._bytes > MAX_BYTES or (can_judge and expected_bytes > MAX_BYTES):
            raise GazelockError(
                f"These layers of {self._observer} would take about {expected_bytes / 1e9:.1f} GB, and the "
                f"limit is {MAX_BYTES / 1e9:g} GB. Name fewer or later layers."
            )
        calls: Counter[str] = Counter()
        for name, values in self._outputs:
            calls[name] += 1
            self._file[f"{GROUP}/{self._observer}/{name}/trial_{trial}_call_{calls[name]}"] = values
        self._outputs.clear()
        for name in self._layers if can_judge else ():
            if f"{GROUP}/{self._observer}/{name}" not in self._file:
                raise GazelockError(
                    f"{self._observer} does not run its layer '{name}' on a yoked trial. "
                    "Name another, or one inside it."
                )
