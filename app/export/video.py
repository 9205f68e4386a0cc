"""A trial as a film: the screen beside the retina."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Final

import av
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from gazelock.app.trial_frames import TrialFrames
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.export import Progress, counting
from gazelock.recordings.export.delimited import write_frame
from gazelock.recordings.export.dictionary import DICTIONARY, freeing, meaning, write_dictionary
from gazelock.recordings.export.tables import joined, participant_trials
from gazelock.recordings.export.text import labels
from gazelock.recordings.reader import Recording

VIDEO_FILES: Final = ("videos.csv", DICTIONARY)
FRAMES_A_SECOND: Final = 60
MAX_SLOWDOWN: Final = 100
SCREEN_PX: Final = 960
RETINA_PX: Final = 540
GAP_PX: Final = 8
CAPTION_PX: Final = 36
# Stimuli near threshold are a few grey levels deep, and the encoder's default would smooth them away.
QUALITY: Final = {"crf": "12", "preset": "veryfast"}
INDEX: Final = {
    "file": "The trial's video: the screen, with a ring where the eye pointed, beside the retina",
    "slowdown": "Seconds of video for each second of the trial",
    "retina_deg": "Width and height of the retina's panel, which is centred on the line of sight and upright",
    "response": "The participant's response; empty if there was none",
}


def write_videos(
    recordings: Sequence[Recording],
    folder: Path,
    progress: Progress,
    trials: Collection[int],
    slowdown: float,
) -> list[Path]:
    if not 1 <= slowdown <= MAX_SLOWDOWN:
        raise GazelockError(f"--slowdown cannot be {slowdown:g}. Give 1 (real time) to {MAX_SLOWDOWN}.")
    abouts = [recording.metadata for recording in recordings]
    people, runs = labels(about.participant for about in abouts), labels(about.run for about in abouts)
    chosen = [_chosen(recording, trials) for recording in recordings]
    lengths = [np.ceil((rows["end_s"] - rows["start_s"]) * slowdown * FRAMES_A_SECOND) for rows in chosen]
    advance = counting(int(sum(length.sum() for length in lengths)), progress)
    for recording, about, rows, length in zip(recordings, abouts, chosen, lengths, strict=True):
        pictures = TrialFrames(recording, SCREEN_PX, RETINA_PX)
        stem = f"{people[about.participant]}_{runs[about.run]}"
        rows.insert(0, "file", [f"{stem}_trial-{trial:04d}.mp4" for trial in rows["trial"]])
        rows["slowdown"], rows["retina_deg"] = slowdown, pictures.field_deg
        for row, frames in zip(rows.to_dict("records"), length, strict=True):
            title = ", ".join(filter(None, [f"Trial {row['trial']}", str(row.get("condition", ""))]))
            title += f", {slowdown:g} times slower" if slowdown > 1 else ""
            at_s = (np.arange(frames) + 0.5) / (FRAMES_A_SECOND * slowdown)
            _encode(folder / row["file"], _composed(pictures, row["trial"], at_s.tolist(), title), advance)
    index = joined(chosen)
    write_frame(folder / "videos.csv", index)
    entries = [
        ("videos.csv", name, INDEX.get(name) or meaning("trials", name, abouts)) for name in index.columns
    ]
    return [
        *(folder / name for name in index["file"]),
        folder / "videos.csv",
        write_dictionary(folder, entries),
    ]


def _chosen(recording: Recording, trials: Collection[int]) -> pd.DataFrame:
    """By default the first trial that counts, or else the first."""
    rows = freeing(participant_trials(recording), set(INDEX) - {"response"})
    if rows.empty:
        raise GazelockError(
            f"{recording.path} has no trial to film. "
            "Put imported gaze through a paradigm first, with `gazelock replay --paradigm`."
        )
    if missing := set(trials) - set(rows["trial"]):
        raise GazelockError(
            f"{recording.path} has no trial {min(missing)}. "
            f"Choose from {rows['trial'].min()} to {rows['trial'].max()}."
        )
    first = rows["trial"].iloc[np.argmax((rows["valid"] == 1) & (rows["block"] > 0))]
    return rows[rows["trial"].isin(trials or [first])].copy()


def _composed(pictures: TrialFrames, trial: int, at_s: list[float], title: str) -> Iterator[Image.Image]:
    frames = pictures.frames(trial)
    if not frames:
        raise GazelockError(f"{pictures.recording.path} has no frames of trial {trial}. Choose another.")
    font = ImageFont.load_default(CAPTION_PX // 2)
    for index in np.maximum(np.searchsorted([frame.time_s for frame in frames], at_s, "right") - 1, 0):
        screen, retina = pictures.screen(trial, index), pictures.retina(trial, index)
        # H.264 stores colour at half size, so both sides must be even.
        height_px = 2 * math.ceil(max(len(screen), RETINA_PX) / 2)
        picture = Image.new("RGB", (SCREEN_PX + GAP_PX + RETINA_PX, height_px + CAPTION_PX), (32, 32, 32))
        picture.paste(Image.fromarray(screen), (0, (height_px - len(screen)) // 2))
        picture.paste(Image.fromarray(retina), (SCREEN_PX + GAP_PX, (height_px - RETINA_PX) // 2))
        captions = {
            GAP_PX: f"Screen.  {title}",
            SCREEN_PX * 2 // 3: f"{frames[index].time_s:.3f} s",
            SCREEN_PX * 3 // 4: frames[index].phase,
            SCREEN_PX + 2 * GAP_PX: f"Retina, {pictures.field_deg:.3g}° wide",
        }
        for left_px, text in captions.items():
            ImageDraw.Draw(picture).text((left_px, height_px + CAPTION_PX / 2), text, "white", font, "lm")
        yield picture


def _encode(path: Path, pictures: Iterator[Image.Image], advance: Callable[[int], None]) -> None:
    with av.open(str(path.resolve()), "w", options={"movflags": "faststart"}) as film:
        stream = film.add_stream("libx264", FRAMES_A_SECOND, QUALITY)
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        for number, picture in enumerate(pictures):
            if number == 0:
                codec.width, codec.height = picture.size
            film.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
            advance(1)
        film.mux(stream.encode())
