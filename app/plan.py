"""Everything that defines a session, checked before anything opens."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from gazelock.hardware.rig import Rig, load_rig
from gazelock.models.catalog import require_network, require_stand_in
from gazelock.paradigms.catalog import blame_file
from gazelock.paradigms.errors import GazelockError, Settings
from gazelock.paradigms.protocol import Protocol, Threshold, load_protocol
from gazelock.paradigms.schedule import Schedule, block_cells

NO_NETWORK = "none"


class Plan(Settings):
    mode: Literal["run", "simulate"]
    protocol: Protocol
    rig: Rig
    seed: int
    participant: str
    session: str
    networks: tuple[str, ...]
    pilot: bool

    @property
    def by_person(self) -> bool:
        return not self.rig.is_simulated

    def schedule(self) -> Schedule:
        numbers = re.findall(r"\d{1,9}", self.participant)
        if self.protocol.counterbalance and not numbers:
            raise GazelockError(
                f"Counterbalancing takes its order from the number in the participant's code, and "
                f"'{self.participant}' has none. Use a code such as P07."
            )
        return Schedule(self.protocol, self.seed, int(numbers[-1]) if numbers else 0, self.by_person)


def make_plan(
    mode: Literal["run", "simulate"],
    paradigm: str | Path,
    rig: str | Path,
    *,
    seed: int,
    participant: str,
    session: str,
    trials: int | None,
    models: Sequence[str] | None,
    settings: Mapping[str, Any] | None,
    pilot: bool = False,
) -> Plan:
    """`settings` are the paradigm's parameters, and the rig's under `rig.`."""
    settings = {**(settings or {}), **({} if trials is None else {"trials": trials})}
    rig_settings = {
        key.removeprefix("rig."): settings.pop(key) for key in list(settings) if key.startswith("rig.")
    }
    protocol, loaded_rig = load_protocol(paradigm, settings), load_rig(rig, rig_settings)
    if mode == "simulate" and not loaded_rig.is_simulated:
        raise GazelockError(
            f"The rig '{rig}' has a {loaded_rig.tracker.kind} as its tracker. To simulate with its screen, "
            "add --set rig.tracker.kind=simulated."
        )
    if not participant.strip():
        raise GazelockError("The participant's code is empty. Give one, such as P07.")
    if models is None:
        models = protocol.base.networks if protocol.networks is None else protocol.networks
    plan = Plan(
        mode=mode,
        protocol=protocol,
        rig=loaded_rig,
        seed=seed,
        participant=participant,
        session=session,
        networks=tuple(dict.fromkeys(name for name in models if name != NO_NETWORK)),
        pilot=pilot or loaded_rig.is_pretence,
    )
    _check(plan)
    return plan


def _check(plan: Plan) -> None:
    protocol = plan.protocol
    task = protocol.task()
    for name in plan.networks:
        require_network(name, task)
    if not plan.by_person:
        require_stand_in(task)
    thresholds: dict[str, list[Threshold]] = {}
    with blame_file(protocol.paradigm):
        for block in protocol.blocks:
            paradigm = protocol.paradigm_in(block)
            paradigm.check(plan.rig.screen)
            if not block.reads_recording:
                cells = block_cells(block, paradigm, thresholds.get(block.levels_from, ()))
                thresholds[block.name] = [
                    Threshold(
                        factors={k: v for k, v in cell.items() if k != paradigm.level},
                        level=cell[paradigm.level],
                    )
                    for cell in cells
                    if cell[paradigm.level] > 0
                ]
