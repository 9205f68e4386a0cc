"""A recording's trials, with each observer's answer in a column of its own."""

from typing import Any

from PyQt6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PyQt6.QtGui import QColor

from gazelock.app.console import theme
from gazelock.app.console.field_text import title_of
from gazelock.app.console.scoreboard import Scoreboard
from gazelock.recordings.reader import Recording

NO_PARENT = QModelIndex()


class TrialTable(QAbstractTableModel):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        about, answers = recording.metadata, recording.table("answers")
        own = answers[answers["observer_kind"] != "network"]
        scores = Scoreboard("simulated" if (own["observer_kind"] == "simulated").any() else "participant", ())
        responses = dict(zip(own["trial"], own["response"], strict=True))
        for row in recording.table("trials").to_dict("records"):
            scores.store({**row, "response": responses.get(row["trial"], "")})  # type: ignore[dict-item]
        for row in answers.to_dict("records"):
            scores.answer(row)
        self.rows = list(scores.rows.values())
        self._responses = {name: given for name, given in scores.responses().items() if any(given.values())}
        self._facts = ["trial", "block_name", *about.factors]
        self._titles = ["Trial", "Block", *map(title_of, about.factors), *self._responses, "Invalid"]

    def rowCount(self, parent: QModelIndex = NO_PARENT) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex = NO_PARENT) -> int:
        return len(self._titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self._titles[section] if is_title else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self._text(self.rows[index.row()], index.column())
        if role == Qt.ItemDataRole.ForegroundRole:
            observer = index.column() - len(self._facts)
            colour = theme.observer_colour(observer) if 0 <= observer < len(self._responses) else theme.TEXT
            return QColor(colour if self.rows[index.row()]["valid"] else theme.MUTED)
        return None

    def _text(self, row: dict[str, Any], column: int) -> str:
        if column < len(self._facts):
            value = row.get(self._facts[column], "")
            return (f"{value:.4g}" if value == value else "") if isinstance(value, float) else str(value)
        if column == len(self._titles) - 1:
            return str(row["invalid_reason"]).replace("_", " ")
        response = self._responses[self._titles[column]].get(row["trial"], "")
        return response and f"{'●' if response == row['truth'] else '✕'} {response}"
