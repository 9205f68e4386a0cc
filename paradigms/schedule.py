"""The order of trials. It depends only on the seed and the results so far, so a resumed session matches."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np

from gazelock.paradigms.adaptive import Quest, Staircase, Track
from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.paradigm import Factors, Paradigm
from gazelock.paradigms.protocol import Block, Protocol, Threshold
from gazelock.paradigms.seeds import derive_seed

MAX_REQUEUES: Final = 3
# These say nothing about the trial, so they use up none of its attempts.
INTERRUPTIONS: Final = frozenset({"stopped", "paused", "tracker_silent"})
INCOMPLETE_RECORD: Final = "incomplete_record"
PRACTICE_EASE: Final = 3.0


@dataclass(frozen=True)
class Planned:
    block: int
    """From 1, in the order run. Practice is block 0."""
    block_name: str
    slot: int
    attempt: int
    paradigm: Paradigm
    factors: Factors
    stimulus_seed: int
    feedback: bool
    pass_number: int = 1


class Schedule:
    def __init__(self, protocol: Protocol, seed: int, participant_number: int, with_practice: bool) -> None:
        self._protocol, self._seed = protocol, seed
        self._blocks = list(enumerate(protocol.ordered_blocks(participant_number), start=1))
        if with_practice and protocol.base.practice_trials:
            first = self._blocks[0][1]
            practice = Block(
                name="practice",
                trials=protocol.base.practice_trials,
                parameters=first.parameters,
                feedback=True,
            )
            self._blocks.insert(0, (0, practice))
        self.total = sum(protocol.paradigm_in(block).trials for _, block in self._blocks)
        self.finished = 0
        self.thresholds: dict[str, list[Threshold]] = {}
        self._latest_threshold = np.nan
        self._planning = self._plan()
        self.upcoming: Planned | None = next(self._planning)

    def record(self, row: Mapping[str, Any]) -> float:
        """Take the row of the upcoming trial. Returns its track's threshold so far, or NaN."""
        self._latest_threshold = np.nan
        try:
            self.upcoming = self._planning.send(row)
        except StopIteration:
            self.upcoming = None
        return self._latest_threshold

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            upcoming = self.upcoming
            if upcoming and (row["block"], row["slot"], row["attempt"]) == (
                upcoming.block,
                upcoming.slot,
                upcoming.attempt,
            ):
                # The session that ran it could not know of the gap, and went on as if it were valid.
                self.record({**row, "valid": 1} if row["invalid_reason"] == INCOMPLETE_RECORD else row)

    def _plan(self) -> Generator[Planned, Mapping[str, Any], None]:
        for number, block in self._blocks:
            yield from self._plan_block(number, block)

    def _plan_block(self, number: int, block: Block) -> Generator[Planned, Mapping[str, Any], None]:
        paradigm = self._protocol.paradigm_in(block)
        rng = np.random.default_rng(derive_seed(self._seed, "order", number))
        cells = block_cells(block, paradigm, block.thresholds or self.thresholds.get(block.levels_from, ()))
        if number == 0:
            cells = _eased(cells, paradigm)
        tracks = _tracks(block, paradigm, cells)
        keeps_stimuli = block.double_pass or self._protocol.stimulus_seed is not None
        for queue in self._passes(number, block, paradigm, cells, rng):
            while queue:
                planned = queue.pop()
                track = tracks.get(_key(planned.factors))
                shown = (
                    replace(planned, factors={**planned.factors, paradigm.level: track.level()})
                    if track
                    else planned
                )
                row = yield shown
                attempt = planned.attempt + (row["invalid_reason"] not in INTERRUPTIONS)
                if row["valid"] and track:
                    track.update(row["response"] == row["truth"])
                    self._latest_threshold = track.threshold()
                if row["valid"] or attempt > MAX_REQUEUES:
                    self.finished += 1
                    continue
                # A fresh stimulus, since the old one may have been seen, unless stimuli must match.
                seed = planned.stimulus_seed if keeps_stimuli else derive_seed(planned.stimulus_seed, "again")
                queue.insert(
                    rng.integers(max(1, len(queue))), replace(planned, attempt=attempt, stimulus_seed=seed)
                )
        self.thresholds[block.name] = [
            Threshold(factors=_without(cell, paradigm.level), level=tracks[_key(cell)].threshold())
            for cell in cells
            if _key(cell) in tracks
        ]

    def _passes(
        self, number: int, block: Block, paradigm: Paradigm, cells: list[Factors], rng: np.random.Generator
    ) -> list[list[Planned]]:
        """Queues to pop from the end. Cells come in shuffled rounds, so a short session is still balanced."""
        shared_seed = self._protocol.stimulus_seed
        seed = self._seed if shared_seed is None or number == 0 else shared_seed
        first_count = (paradigm.trials + 1) // 2 if block.double_pass else paradigm.trials
        rounds, spare = divmod(first_count, len(cells))
        chosen = np.random.default_rng(derive_seed(seed, "spare", block.name)).permutation(len(cells))[:spare]
        order = [(lap, int(cell)) for lap in range(rounds) for cell in rng.permutation(len(cells))]
        order += [(rounds, int(cell)) for cell in rng.permutation(chosen)]
        first = [
            Planned(
                number,
                block.name,
                slot,
                0,
                paradigm,
                cells[cell],
                derive_seed(seed, number == 0, block.name, lap, cell),
                block.feedback,
            )
            for slot, (lap, cell) in enumerate(order)
        ]
        again = rng.permutation(first_count)[: paradigm.trials - first_count]
        second = [
            replace(first[index], slot=first_count + slot, pass_number=2) for slot, index in enumerate(again)
        ]
        return [first[::-1], second[::-1]]


def block_cells(block: Block, paradigm: Paradigm, thresholds: Sequence[Threshold]) -> list[Factors]:
    """The design with this block's levels. Catch trials, whose level is zero, stay as they are."""
    design, level = paradigm.design(), paradigm.level
    if block.method == "constant" and not block.levels_from:
        return design
    easiest = {
        _key(_without(cell, level)): cell
        for cell in sorted(design, key=lambda c: c[level])
        if cell[level] > 0
    }
    catch = [cell for cell in design if not cell[level] > 0]
    if block.method != "constant":
        return [*easiest.values(), *catch]
    return [
        {
            **cell,
            level: float(
                np.clip(scale * _threshold_for(cell, thresholds, block, paradigm), *paradigm.level_range())
            ),
        }
        for cell in easiest.values()
        for scale in block.level_scales
    ] + catch


def _threshold_for(cell: Factors, thresholds: Sequence[Threshold], block: Block, paradigm: Paradigm) -> float:
    """A threshold serves each cell that agrees with it on everything but the viewing condition."""
    exact = [t for t in thresholds if all(cell.get(name) == value for name, value in t.factors.items())]
    alike = [
        t
        for t in thresholds
        if all(
            cell.get(name) == value
            for name, value in t.factors.items()
            if name not in paradigm.viewing_factors
        )
    ]
    for matches in (exact, alike):
        if len(matches) == 1:
            return matches[0].level
    raise GazelockError(
        f"Block '{block.name}' needs exactly one threshold for {dict(cell)}, and '{block.levels_from}' has "
        f"{len(alike)}. Give both blocks the same factors, with one reference condition in the first."
    )


def _eased(cells: list[Factors], paradigm: Paradigm) -> list[Factors]:
    highest = paradigm.level_range()[1]
    level = paradigm.level
    return [
        {**cell, level: min(cell[level] * PRACTICE_EASE, highest)} for cell in cells if cell[level] > 0
    ] or cells


def _tracks(block: Block, paradigm: Paradigm, cells: list[Factors]) -> dict[str, Track]:
    if block.method == "constant":
        return {}
    chance = 1 / len(paradigm.task().responses)
    if block.target_correct <= chance:
        raise GazelockError(f"Block '{block.name}': raise 'target_correct' above chance, {chance:.2f}.")
    limits = paradigm.level_range()
    return {
        _key(cell): Staircase(cell[paradigm.level], limits, block.target_correct)
        if block.method == "staircase"
        else Quest(limits, block.target_correct, chance)
        for cell in cells
        if cell[paradigm.level] > 0
    }


def _without(cell: Factors, name: str) -> dict[str, Any]:
    return {key: value for key, value in cell.items() if key != name}


def _key(cell: Factors) -> str:
    return repr(sorted(cell.items()))
