"""Exporting recordings."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Final

from gazelock.app.api.opening import Paths, open_all
from gazelock.app.progress import progress_bar
from gazelock.paradigms.errors import GazelockError, suggest
from gazelock.recordings.export import Progress, require_distinct
from gazelock.recordings.export.folder import new_folder
from gazelock.recordings.files import new_file
from gazelock.recordings.reader import Recording

# Each format, and the options that are its own.
FORMATS: Final = {
    "csv": (),
    "parquet": (),
    "bids": (),
    "tensors": ("model", "trial"),
    "video": ("trial", "slowdown"),
}


def export(
    recordings: Paths,
    out: str | Path,
    *,
    format: str = "csv",
    model: str | None = None,
    trials: Collection[int] = (),
    slowdown: float = 1,
    codes: Mapping[str, str] | str | Path | None = None,
    random_codes: bool = False,
    key: str | Path | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write the recordings into the folder `out`, and return the files.

    `codes` maps each participant's code to a new one, or names a CSV file that does. `random_codes` draws
    new ones, and saves that map as `key` if it is given. `progress` is called with the work done and its
    total in place of the terminal's bar; an exception from it cancels the export, which leaves nothing.
    """
    if format not in FORMATS:
        raise GazelockError(f"There is no export format '{format}'. {suggest(format, FORMATS)}")
    for option, is_given in {"model": model is not None, "trial": trials, "slowdown": slowdown != 1}.items():
        if is_given and option not in FORMATS[format]:
            takers = " or ".join(name for name, options in FORMATS.items() if option in options)
            raise GazelockError(f"--{option} is for --format {takers}. Leave it out, or change the format.")
    out = Path(out)
    names, write = _writer(format, model, trials, slowdown)
    with ExitStack() as stack:
        opened = stack.enter_context(open_all(recordings))
        require_distinct(opened)
        if codes is not None or random_codes or key is not None:
            opened = _recoded(opened, out, codes, random_codes, key, stack)
        stage = stack.enter_context(new_folder(out, names))
        written = write(opened, stage, progress or stack.enter_context(progress_bar("Exporting")))
    return [out / path.relative_to(stage) for path in written]


def _writer(
    format: str, model: str | None, trials: Collection[int], slowdown: float
) -> tuple[Sequence[str], Callable[[Sequence[Recording], Path, Progress], list[Path]]]:
    """The names that a format is sure to write, and its writer."""
    if format == "bids":
        from gazelock.recordings.export.bids import BIDS_FILES, write_bids

        return BIDS_FILES, write_bids
    if format == "tensors":
        from gazelock.app.export.tensors import TENSOR_FILES, write_tensors

        return TENSOR_FILES, partial(write_tensors, model=model, trials=trials)
    if format == "video":
        from gazelock.app.export.video import VIDEO_FILES, write_videos

        return VIDEO_FILES, partial(write_videos, trials=trials, slowdown=slowdown)
    from gazelock.recordings.export.tables import table_files, write_tables

    return table_files(format), partial(write_tables, suffix=format)


def _recoded(
    recordings: Sequence[Recording],
    out: Path,
    codes: Mapping[str, str] | str | Path | None,
    at_random: bool,
    key: str | Path | None,
    stack: ExitStack,
) -> list[Recording]:
    """The key is put in place when `stack` closes, so only if the export is."""
    from gazelock.recordings.export.codes import Recoded, Recoder, random_codes, read_codes, write_codes

    if (codes is not None) == at_random or (key is not None and not at_random):
        raise GazelockError("Give either --codes, or --random-codes. Only the second can have a --key.")
    participants = sorted({recording.metadata.participant.strip() for recording in recordings})
    if codes is None:
        codes = random_codes(participants)
    elif isinstance(codes, str | Path):
        codes = read_codes(Path(codes))
    if key is not None:
        if Path(key).resolve().is_relative_to(out.resolve()):
            raise GazelockError(f"The key {key} would give the old codes away. Keep it outside {out}.")
        if Path(key).exists():
            raise GazelockError(
                f"{key} exists already. To use it again give it as --codes, or name a new file."
            )
        write_codes(stack.enter_context(new_file(Path(key))), codes)
    recoder = Recoder(codes, participants)
    return [Recoded(recording, recoder) for recording in recordings]
