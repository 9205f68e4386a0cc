"""A file's bytes, gzipped or not, as far as they go."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final

from gazelock.paradigms.errors import GazelockError

START_BYTES: Final = 2**19
BLOCK_BYTES: Final = 2**23


class Stream(io.RawIOBase):
    """Ends quietly where a gzip file was cut, and sets `cut`."""

    def __init__(self, path: Path, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.cut = False
        self._path, self._progress = path, progress
        self._size = path.stat().st_size
        self._stored = path.open("rb")
        zipped = self._stored.peek(2).startswith(b"\x1f\x8b")
        self._plain = gzip.GzipFile(fileobj=self._stored) if zipped else self._stored

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self.cut else self._plain.readinto1(buffer)
        except EOFError:
            self.cut = True
            return 0
        except (zlib.error, gzip.BadGzipFile) as error:
            raise GazelockError(f"{self._path} is a damaged gzip file ({error}). Copy it again.") from None

    def report_progress(self) -> None:
        self._progress(self._stored.tell(), self._size)

    def close(self) -> None:
        if hasattr(self, "_stored"):
            self._stored.close()
        super().close()


def first_bytes(path: Path) -> bytes:
    with io.BufferedReader(Stream(path)) as file:
        return file.read(START_BYTES)


def line_blocks(stream: Stream, path: Path) -> Iterator[bytes]:
    """Whole lines, many at a time. A last line that has no line break comes alone."""
    rest = b""
    with io.BufferedReader(stream) as file:
        while block := file.read(BLOCK_BYTES):
            block = rest + block
            end = block.rfind(b"\n") + 1
            rest = block[end:]
            if len(rest) > BLOCK_BYTES:
                raise GazelockError(f"{path} has a line of over {BLOCK_BYTES:,} bytes. Copy the file again.")
            if end:
                yield block[:end]
            stream.report_progress()
    # A power cut can leave zeros after the last line.
    if rest := rest.rstrip(b"\0"):
        yield rest
