"""Each observer's answers, as they come in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

Cell = tuple[tuple[str, Any], ...]


class Scoreboard:
    def __init__(self, participant: str, networks: Sequence[str]) -> None:
        self.rows: dict[int, dict[str, Any]] = {}
        self._participant = participant
        self._responses: dict[str, dict[str, dict[int, str]]] = {name: {} for name in networks}
        """By network, gaze mode and trial."""
        self.version = 0

    def store(self, row: Mapping[str, Any]) -> None:
        self.rows[row["trial"]] = {**self.rows.get(row["trial"], {}), **row}
        self.version += 1

    def answer(self, row: Mapping[Any, Any]) -> None:
        if row["observer_kind"] == "network":
            modes = self._responses.setdefault(row["observer"], {})
            modes.setdefault(row["gaze_mode"], {})[row["trial"]] = row["response"]
            self.version += 1

    def responses(self) -> dict[str, Mapping[int, str]]:
        """By the observer's title, the participant first."""
        own = {trial: row.get("response", "") for trial, row in self.rows.items()}
        found: dict[str, Mapping[int, str]] = {self._participant: own}
        for name, modes in self._responses.items():
            for mode, responses in sorted(modes.items(), reverse=True) or [("", {})]:
                found[f"{name}, {mode}" if len(modes) > 1 else name] = responses
        return found

    def scored(self, responses: Mapping[int, str]) -> list[tuple[dict[str, Any], bool]]:
        """The valid trials past the practice that were answered, and whether correctly."""
        return [
            (row, responses[trial] == row["truth"])
            for trial, row in self.rows.items()
            if row["valid"] and row["block"] and responses.get(trial)
        ]

    def by_cell(
        self, responses: Mapping[int, str], factors: Sequence[str], level: str
    ) -> dict[Cell, list[tuple[float, bool]]]:
        """Levels and outcomes, without catch trials."""
        cells: defaultdict[Cell, list[tuple[float, bool]]] = defaultdict(list)
        for row, is_correct in self.scored(responses):
            if row[level] > 0:
                cells[tuple((name, row.get(name)) for name in factors)].append((row[level], is_correct))
        return cells
