"""`gazelock` with no arguments, plus a timer that writes where each named widget is and what it says."""

import json
import os
import sys
from pathlib import Path

from PyQt6.QtCore import QPoint, QTimer
from PyQt6.QtWidgets import QApplication, QComboBox, QScrollArea, QWidget

from gazelock.app.cli import main

PATH = Path(os.environ["CONSOLE_PROBE"])
HEAVY = ("torch", "cv2", "psychopy")


def describe(widget):
    seen = widget.visibleRegion().boundingRect()
    corner = widget.mapToGlobal(seen.topLeft())
    readers = [getattr(widget, name, None) for name in ("currentText", "text", "toPlainText")]
    about = {
        "box": [corner.x(), corner.y(), seen.width(), seen.height()],
        "enabled": widget.isEnabled(),
        "text": next((read() for read in readers if read), ""),
    }
    if isinstance(widget, QComboBox):
        about["options"] = [widget.itemText(index) for index in range(widget.count())]
    if hasattr(widget, "image"):
        about["text"] = "picture" if widget.image else ""
    if seen.height() < min(widget.height(), 16):
        area = widget
        while area and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area:
            at = area.mapToGlobal(QPoint(20, area.height() // 2))
            about["scroll"] = [at.x(), at.y(), 5 if widget.mapToGlobal(QPoint()).y() > at.y() else 4]
    return about


def write():
    windows = [window for window in QApplication.topLevelWidgets() if window.isVisible()]
    named = [
        w for window in windows for w in window.findChildren(QWidget) if w.objectName() and w.isVisible()
    ]
    focus = QApplication.focusWidget()
    state = {
        "widgets": {widget.objectName(): describe(widget) for widget in named},
        "focus": focus.objectName() if focus else None,
        "popup": QApplication.activePopupWidget() is not None,
        "smallest": [
            max(w.minimumSizeHint().width() for w in windows),
            windows[0].minimumSizeHint().height(),
        ],
        "heavy": [name for name in HEAVY if name in sys.modules],
    }
    PATH.with_suffix(".partial").write_text(json.dumps(state))
    PATH.with_suffix(".partial").replace(PATH)


def probed(_, run=QApplication.exec):
    timer = QTimer()
    timer.timeout.connect(write)
    timer.start(100)
    return run()


QApplication.exec = probed
main()
