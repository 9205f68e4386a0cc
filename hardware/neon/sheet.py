"""The markers for the bezel, as a PDF to print at true size."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as Outline

from gazelock.hardware.neon.markers import BLACK_CELLS, CELLS, marker_corners_cm, marker_size_cm, pattern
from gazelock.hardware.rig import Rig
from gazelock.hardware.trackers.neon import NeonSettings
from gazelock.paradigms.errors import GazelockError

INCH_CM: Final = 2.54
# As wide as A4 and as tall as US Letter, so that it fits either unscaled.
PAGE_CM: Final = (21.0, 27.9)
BORDER_CM: Final = 1.5
HEADER_CM: Final = 4.0
GAP_CM: Final = 1.2
LABEL_CM: Final = 0.4
RULER_CM: Final = 10


def write_marker_sheet(rig: Rig, path: str | Path) -> Path:
    path = Path(path)
    if path.suffix.lower() != ".pdf":
        raise GazelockError(f"The sheet is a PDF, so {path} must end in .pdf.")
    content = io.BytesIO()
    pages = list(sheet_pages(rig))
    with PdfPages(content) as document:
        for page in pages:
            document.savefig(page)
    try:
        with path.open("xb") as file:
            file.write(content.getvalue())
    except OSError as error:
        raise GazelockError(f"Cannot write {path}: {error.strerror}. Choose another name.") from None
    return path


def sheet_pages(rig: Rig) -> Iterator[Figure]:
    settings = rig.tracker
    if not isinstance(settings, NeonSettings) or settings.markers != "bezel":
        raise GazelockError(
            f"The rig '{rig.name}' has no printed markers. "
            'In its [tracker], set kind = "neon", markers = "bezel" and \'marker_centres_cm\'.'
        )
    count, size_cm = len(marker_corners_cm(settings, rig.screen)), marker_size_cm(settings, rig.screen)
    side_cm = size_cm * CELLS / BLACK_CELLS
    pitch_cm = side_cm + GAP_CM
    columns = int((PAGE_CM[0] - 2 * BORDER_CM + GAP_CM) / pitch_cm)
    rows = int((PAGE_CM[1] - HEADER_CM - BORDER_CM) / pitch_cm)
    if not columns:
        raise GazelockError(f"A marker of {size_cm:.1f} cm does not fit a page. Set 'marker_size_cm' to 14.")
    for first in range(0, count, columns * rows):
        page, axes = _page(size_cm)
        for number in range(first, min(first + columns * rows, count)):
            row, column = divmod(number - first, columns)
            left_cm, top_cm = BORDER_CM + column * pitch_cm, HEADER_CM + GAP_CM + row * pitch_cm
            x_cm, y_cm = settings.marker_centres_cm[number]
            axes.text(left_cm + 0.15, top_cm - 0.05, f"↑ {number}: x {x_cm:g}, y {y_cm:g}", size=7)
            _draw_marker(axes, number, left_cm, top_cm, side_cm)
        yield page


def _page(size_cm: float) -> tuple[Figure, Axes]:
    """Its axes count cm from the top left."""
    page = Figure(figsize=(PAGE_CM[0] / INCH_CM, PAGE_CM[1] / INCH_CM))
    axes = page.add_axes((0, 0, 1, 1), xlim=(0, PAGE_CM[0]), ylim=(PAGE_CM[1], 0))
    axes.set_axis_off()
    advice = (
        f"Print at 100%, on matt paper. The bar must measure {RULER_CM} cm, and each black square "
        f"{size_cm:.2f} cm.\nCut along the grey lines. Fix each marker this way up, "
        "the black square's centre at x, y cm from the screen's."
    )
    axes.text(BORDER_CM, BORDER_CM, advice, size=9, va="top", linespacing=1.5)
    axes.add_patch(Rectangle((BORDER_CM, HEADER_CM - 0.9), RULER_CM, 0.2, facecolor="black", linewidth=0))
    return page, axes


def _draw_marker(axes: Axes, number: int, left_cm: float, top_cm: float, side_cm: float) -> None:
    cells = np.argwhere(pattern(number) == 0)[:, None, ::-1] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    # One outline, since separate squares print with hairlines between them.
    outline = Outline.make_compound_path_from_polys(cells * side_cm / CELLS + (left_cm, top_cm))
    axes.add_patch(PathPatch(outline, facecolor="black", linewidth=0, snap=False))
    cut = (left_cm, top_cm - LABEL_CM), side_cm, side_cm + LABEL_CM
    axes.add_patch(Rectangle(*cut, fill=False, color="0.7", linewidth=0.3))
