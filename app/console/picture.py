"""A picture of a screen or a retina, dimmed for a dark room, with the gaze drawn over it."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QPolygonF
from PyQt6.QtWidgets import QSizePolicy, QWidget

from gazelock.app.console import theme
from gazelock.paradigms.geometry import Floats, Geometry, Point
from gazelock.paradigms.scene import Scene

# The mean pixel value above which a picture is scaled down. Dark ones keep their thin lines.
BRIGHTEST_MEAN: Final = 72
SMALLEST_OUTLINED_DEG: Final = 0.8


class Picture(QWidget):
    def __init__(self, name: str, empty: str = "", smooth: bool = True) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(40, 40)
        self._empty, self._smooth = empty, smooth
        self.image: QImage | None = None
        self._opacity = 1.0
        self._words = ""
        self._trail: Floats = np.empty((0, 2))
        self._boxes: Floats = np.empty((0, 4))
        self._rings: Floats = np.empty((0, 3))

    def width_for(self, screen: Geometry) -> int:
        """The width in pixels at which the screen fills this widget."""
        return max(64, min(self.width(), self.height() * screen.width_px // screen.height_px))

    def show_pixels(self, pixels: NDArray[np.uint8], words: str = "") -> None:
        """Rows of red, green and blue. `words` are written over them, large enough to read."""
        height, width, _ = pixels.shape
        self.image = QImage(pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()
        self._opacity = min(1.0, BRIGHTEST_MEAN / max(1.0, float(pixels[::4, ::4].mean())))
        self._words = words
        self.update()

    def show_nothing(self, why: str) -> None:
        self.image, self._empty = None, why
        self.update()

    def show_gaze(
        self, screen: Geometry, trail_deg: Floats, rings_deg: Sequence[Sequence[float]] = ()
    ) -> None:
        """The trail ends at the gaze. Each ring has an x, a y and a radius."""
        self._trail = _shares(screen, trail_deg)
        rings = np.reshape(np.array(rings_deg, float), (-1, 3))
        radii = rings[:, 2] * screen.px_per_deg / screen.width_px
        self._rings = np.column_stack([_shares(screen, rings[:, :2]), radii])
        self.update()

    def outline(self, screen: Geometry, scene: Scene, gaze_deg: Point) -> None:
        """A fine or faint stimulus is lost in a small picture, so its place is marked."""
        corners_deg = [
            np.add(layer.centre_deg(gaze_deg), np.multiply(layer.texture.size_deg, (side, -side)))
            for layer in scene.layers
            if min(layer.texture.size_deg) >= SMALLEST_OUTLINED_DEG
            for side in (-0.5, 0.5)
        ]
        self._boxes = _shares(screen, np.reshape(corners_deg, (-1, 2))).reshape(-1, 4)

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        with QPainter(self) as painter:
            if self.image is None:
                painter.fillRect(self.rect(), QColor(theme.FIELD))
                painter.setPen(QColor(theme.MUTED))
                painter.drawText(self.rect().adjusted(12, 0, -12, 0), centred, self._empty)
                return
            size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
            left, top = (self.width() - size.width()) // 2, (self.height() - size.height()) // 2
            frame = QRectF(left, top, size.width(), size.height())
            painter.fillRect(frame, QColor("black"))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self._smooth)
            painter.setOpacity(self._opacity)
            painter.drawImage(frame, self.image)
            painter.setOpacity(1)
            painter.setPen(QColor(theme.LINE))
            painter.drawRect(frame.adjusted(0, 0, -1, -1))
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(frame.adjusted(8, 0, -8, 0), centred, self._words)
            painter.setClipRect(frame)
            self._draw_gaze(painter, frame)

    def _draw_gaze(self, painter: QPainter, frame: QRectF) -> None:
        def point(share: Any) -> QPointF:
            return frame.topLeft() + QPointF(share[0] * frame.width(), share[1] * frame.height())

        painter.setPen(QPen(QColor(theme.MUTED), 1, Qt.PenStyle.DotLine))
        for box in self._boxes[np.isfinite(self._boxes.sum(axis=1))].tolist():
            painter.drawRect(QRectF(point(box), point(box[2:])))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.SKY), 1))
        for ring in self._rings[np.isfinite(self._rings).all(axis=1)].tolist():
            radius_px = max(2.0, ring[2] * frame.width())
            painter.drawEllipse(point(ring), radius_px, radius_px)
        tracked = np.isfinite(self._trail.sum(axis=1))
        if len(tracked) and tracked[-1]:
            points = [point(share) for share in self._trail[tracked].tolist()]
            painter.setPen(QPen(QColor(theme.ORANGE).darker(140), 1))
            painter.drawPolyline(QPolygonF(points))
            painter.setPen(QPen(QColor(theme.ORANGE), 1.6))
            painter.drawEllipse(points[-1], 8, 8)


def _shares(screen: Geometry, at_deg: Floats | Sequence[Point]) -> Floats:
    """Of the screen's width and height, from its top left."""
    centred_px = np.tan(np.radians(np.clip(at_deg, -80, 80))) * screen.distance_px
    shares: Floats = 0.5 + centred_px / (screen.width_px, -screen.height_px)
    return shares
