"""A protocol's blocks: their order, and a form for the chosen one."""

from itertools import count
from typing import Any, Final

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QListWidget, QWidget

from gazelock.app.console.draft import Draft
from gazelock.app.console.form import Form
from gazelock.app.console.widgets import Scroll, button, column, holding, label, row
from gazelock.paradigms.protocol import Block, Protocol

ONE_BLOCK: Final = [{"name": "main"}]
ACROSS_BLOCKS: Final = ("counterbalance", "stimulus_seed")


class BlocksEditor(QWidget):
    changed = pyqtSignal()

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._blocks: list[dict[str, Any]] = [
            dict(block) for block in draft.values.get("blocks") or ONE_BLOCK
        ]
        self._list, self._scroll = QListWidget(), Scroll()
        self._list.setFixedHeight(112)
        self._list.currentRowChanged.connect(self._show_block)
        self._remove = button("Remove", self._remove_block, "small")
        self._earlier = button("Move up", self._move_up, "small")
        buttons = column(button("Add block", self._add, "small"), self._earlier, self._remove, None, gap_px=4)
        self.setLayout(column(row((self._list, 1), buttons), (self._scroll, 1)))
        self._list_blocks(0)

    def _list_blocks(self, chosen: int) -> None:
        self._list.clear()
        self._list.addItems([_summary(block) for block in self._blocks])
        self._list.setCurrentRow(chosen)

    def _show_block(self, index: int) -> None:
        if index < 0:
            return
        values = self._draft.values
        form = Form(Block, self._blocks[index], ("thresholds",))
        shared = Form(
            Protocol,
            {key: values[key] for key in ACROSS_BLOCKS if key in values},
            set(Protocol.model_fields) - set(ACROSS_BLOCKS),
        )

        def edit() -> None:
            self._blocks[index] = form.values
            if item := self._list.item(index):
                item.setText(_summary(form.values))
            for key in ACROSS_BLOCKS:
                self._draft.put(key, shared.values.get(key))
            self._store()

        form.changed.connect(edit)
        shared.changed.connect(edit)
        self._scroll.setWidget(holding(column(form, label("All blocks", "section"), shared, None)))
        self._remove.setEnabled(len(self._blocks) > 1)
        self._earlier.setEnabled(index > 0)

    def _add(self) -> None:
        taken = [block.get("name") for block in self._blocks]
        self._blocks.append(
            {"name": next(f"block{n}" for n in count(len(taken) + 1) if f"block{n}" not in taken)}
        )
        self._rearranged(len(self._blocks) - 1)

    def _remove_block(self) -> None:
        del self._blocks[self._list.currentRow()]
        self._rearranged(0)

    def _move_up(self) -> None:
        index = self._list.currentRow()
        self._blocks.insert(index - 1, self._blocks.pop(index))
        self._rearranged(index - 1)

    def _rearranged(self, chosen: int) -> None:
        self._list_blocks(chosen)
        self._store()

    def _store(self) -> None:
        self._draft.put("blocks", None if self._blocks == ONE_BLOCK else self._blocks)
        self.changed.emit()


def _summary(block: dict[str, Any]) -> str:
    parts = [block.get("name", "unnamed"), block.get("method", "constant")]
    parts += [f"{block['trials']} trials"] if "trials" in block else []
    parts += [f"levels from {block['levels_from']}"] if block.get("levels_from") else []
    return "  ·  ".join(map(str, parts))
