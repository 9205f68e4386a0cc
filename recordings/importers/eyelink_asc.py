"""EyeLink recordings as text, the way edf2asc writes them."""

import re
from typing import Final

import numpy as np
from numpy.typing import NDArray

from gazelock.paradigms.errors import GazelockError
from gazelock.paradigms.geometry import Floats
from gazelock.recordings.importers.base import Chunk, Chunks, Found, Request
from gazelock.recordings.importers.blocks import parse_block
from gazelock.recordings.importers.camera import direction_deg
from gazelock.recordings.importers.eyelink import Pixels
from gazelock.recordings.importers.streams import Stream, line_blocks

SIGNATURE: Final = re.compile(
    rb"^(\*\* CONVERTED FROM |MSG\s+\d|START\s+\d+\S*\s+(LEFT|RIGHT))", re.MULTILINE
)
# Samples are nearly all of a file, so only the other lines are looked at one by one.
NOT_A_SAMPLE: Final = re.compile(rb"\n(?![0-9][0-9.]*(?:\t| +[-0-9.]+ +[-0-9.]+ +[0-9.]))([^\n]*)")
MESSAGE: Final = re.compile(r"(MSG|INPUT|BUTTON)\s+(\d{1,12}(?:\.\d+)?)(?:\s(.*))?", re.DOTALL)
PASSED_OVER: Final = re.compile(r"\s*$|\*\*|[SE](FIX|SACC|BLINK)\b|(EVENTS|VPRESCALER|FIXUPDATE)\b")
# Head-referenced positions are points on a plane this far from the eye.
HREF_DISTANCE: Final = 15_000.0


def recognizes(request: Request) -> bool:
    return bool(request.lines) and SIGNATURE.search(request.start) is not None


def read(request: Request, found: Found) -> Chunks:
    if len(request.lines) > 1 and b"\n" not in request.start:
        raise GazelockError(f"{request.source} ends its lines with CR alone. Save it with LF or CRLF.")
    parser = _Parser(request, found)
    with Stream(request.source, request.progress) as stream:
        for block in line_blocks(stream, request.source):
            if block.endswith(b"\n") or parser.is_whole(block):
                yield from parser.feed(block)
            else:
                found.cut_short(request.source, f"its last line, {parser.line}, is incomplete")
    if stream.cut or parser.recording:
        found.cut_short(
            request.source,
            "it ends inside a recording block" if parser.recording else "its gzip data end early",
        )
    if parser.strange:
        found.notes.append(
            f"{len(parser.strange):,} lines are neither samples, messages nor events, and are left out. "
            f"The first is line {parser.strange[0]}."
        )
    if np.isnan(parser.last_ms) and not found.truncated:
        raise GazelockError(f"{request.source} has no gaze samples in it. Import the EDF file instead.")


class _Parser:
    def __init__(self, request: Request, found: Found) -> None:
        self._source, self._found = request.source, found
        self._pixels = Pixels(request.source, found)
        self._eyes: list[str] = []
        self._kind, self._prescaler = "GAZE", 1
        self._runs: list[bytes] = []
        self._lines: list[NDArray[np.int64]] = []
        self._message_ends = 0
        self.line, self.last_ms, self.recording = 1, np.nan, False
        self.strange: list[int] = []

    def is_whole(self, last_line: bytes) -> bool:
        """A sample is whole if something follows its last pupil size."""
        if last_line[:1].isdigit():
            return len(last_line.split()) > 1 + 3 * len(self._eyes)
        return not self.recording or last_line.startswith(b"END")

    def feed(self, block: bytes) -> Chunks:
        text, start = b"\n" + block.removesuffix(b"\n"), 0
        for other in NOT_A_SAMPLE.finditer(text):
            self._hold(text[start : other.start()])
            start = other.end()
            yield from self._take(other[1].decode(errors="backslashreplace").rstrip())
            self.line += 1
        self._hold(text[start:])
        yield from self._flush()

    def _hold(self, run: bytes) -> None:
        """Each of its lines comes after a line break."""
        if run and not self._eyes:
            raise GazelockError(
                f"{self._source}, line {self.line}: no START line has named the eyes of this sample. "
                "Convert the EDF file again with its events, or import this one as a table with --column."
            )
        if count := run.count(b"\n"):
            self._runs.append(run)
            self._lines.append(np.arange(self.line, self.line + count))
            self.line += count

    def _take(self, text: str) -> Chunks:
        found = self._found
        if PASSED_OVER.match(text):
            return
        keyword, *words = text.split()
        if said := MESSAGE.fullmatch(text):
            message = (said[3] or "") if keyword == "MSG" else " ".join([keyword, *words[1:]])
            if self._pixels.concerns(message):
                yield from self._flush()
                self._pixels.note(message)
            found.messages.append((float(said[2]) / 1000, message))
            self._message_ends = self.line
        elif keyword in ("START", "SAMPLES"):
            yield from self._flush()
            self._eyes = [eye for eye in ("left", "right") if eye.upper() in words] or self._eyes
            self.recording = True
            if keyword == "SAMPLES" and words:
                self._kind = words[0]
        elif keyword == "END":
            self.recording = False
        elif keyword == "PRESCALER" and re.fullmatch(r"[1-9]\d{0,3}", "".join(words), re.ASCII):
            yield from self._flush()
            self._prescaler = int(words[0])
        elif keyword == "PUPIL" and words:
            found.how["pupil"] = words[0].lower()
        elif self._message_ends == self.line - 1 and found.messages:
            time_s, before = found.messages[-1]
            found.messages[-1] = (time_s, f"{before}\n{text}")
            self._message_ends = self.line
        else:
            self.strange.append(self.line)

    def _flush(self) -> Chunks:
        if not self._runs:
            return
        if (
            self._kind not in ("GAZE", "HREF")
            or self._found.how.setdefault("samples", self._kind) != self._kind
        ):
            raise GazelockError(
                f"{self._source}, line {self._lines[0][0]}: these samples are {self._kind[:20]}, "
                "not gaze on the screen. Import the EDF file, or convert it again with gaze samples (-sg)."
            )
        names = ["time_ms", *(f"{eye}_{name}" for eye in self._eyes for name in ("x_px", "y_px", "pupil"))]
        lines, block = np.concatenate(self._lines), b"".join([self._runs[0][1:], *self._runs[1:], b"\n"])
        self._runs, self._lines = [], []
        values = parse_block(
            block, {name: place for place, name in enumerate(names)}, lines, self._source, "."
        )
        stamps_ms = values["time_ms"]
        values |= {"device_time_s": stamps_ms / 1000, "time_ms": _with_halves(stamps_ms, self.last_ms)}
        self.last_ms = stamps_ms[-1]
        for eye in self._eyes if self._prescaler > 1 else ():
            for name in (f"{eye}_x_px", f"{eye}_y_px"):
                values[name] /= self._prescaler
        if self._kind == "GAZE":
            yield Chunk(self._pixels.from_top_left(values), lines)
            return
        self._found.frame = "head"
        for eye in self._eyes:
            x, y = values.pop(f"{eye}_x_px"), values.pop(f"{eye}_y_px")
            values[f"{eye}_x_deg"], values[f"{eye}_y_deg"] = direction_deg(x, y, HREF_DISTANCE)
            values[f"{eye}_pupil"][values[f"{eye}_pupil"] == 0] = np.nan
        yield Chunk(values, lines)


def _with_halves(stamps_ms: Floats, last_ms: float) -> Floats:
    """At 2 kHz, whole milliseconds give each stamp twice. The second is half a millisecond later."""
    steps_ms = np.diff(stamps_ms, prepend=last_ms)
    late = steps_ms == 0
    if late.mean() < 0.25 or (stamps_ms % 1).any():
        return stamps_ms if len(late) > 1 else stamps_ms + 0.5 * late
    # A block can also start on the second of a pair.
    late[:-1] |= ~(steps_ms[:-1] <= 1) & (steps_ms[1:] == 1)
    halves_ms: Floats = stamps_ms + 0.5 * late
    return halves_ms
