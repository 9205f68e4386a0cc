"""The same trials with one thing changed: the eye's path, the display's lag or the movement signal."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from gazelock.app.replay.activations import GROUP
from gazelock.models.observer import Description, MovementSignal
from gazelock.paradigms import tables
from gazelock.paradigms.errors import GazelockError, Settings
from gazelock.paradigms.gaze.estimate import EyeEstimate
from gazelock.paradigms.gaze.slip import slip_against
from gazelock.paradigms.geometry import Floats
from gazelock.paradigms.seeds import derive_seed
from gazelock.paradigms.view import GAZE_MARGIN_S
from gazelock.recordings.events import add_gaze_events
from gazelock.recordings.format import COLUMNS, Metadata
from gazelock.recordings.reader import Recording
from gazelock.recordings.views import stored_note, stored_views
from gazelock.recordings.writer import RecordingWriter

# Views that differ by less, in seconds, count as equally long and may exchange their gaze.
SAME_LENGTH_S: Final = 0.025
PLAYBACK: Final = "playback_of_trial"
POSITION: Final = ("x_deg", "y_deg")
DRAWN_FOR: Final = ("gaze_x_deg", "gaze_y_deg")

Row = Mapping[Any, Any]


class WhatIf(Settings):
    gaze: Literal["recorded", "frozen", "other-trial"] = "recorded"
    scale: float = Field(1, ge=-10, le=10, description="Multiplies the eye's movement since the view began")
    delay_s: float = Field(0, ge=0, le=1, description="Extra lag from the eye to the display")
    movement_signal: Literal["intact", "cut"] = "intact"

    @classmethod
    def of(cls, metadata: Metadata) -> "WhatIf":
        return cls.model_validate(metadata.replay.get("what_if", {}))

    @property
    def movement_scale(self) -> float:
        return 0.0 if self.gaze == "frozen" else self.scale

    @property
    def changes_eye(self) -> bool:
        return self.gaze != "recorded" or self.scale != 1

    @property
    def changes_view(self) -> bool:
        return self.changes_eye or self.delay_s > 0

    def applied_to(self, about: Description) -> Description:
        if self.movement_signal == "cut":
            silent = MovementSignal(gain=0, noise_deg_per_root_s=0, delay_s=0)
            about = about.model_copy(update={"movement": silent})
        # A network that moves its own eye would escape the change, and its rows would pass for a null result.
        return about.model_copy(update={"gaze_modes": ("yoked",)}) if self.changes_view else about


def apply_what_if(
    source: Recording, copy: RecordingWriter, what_if: WhatIf, seed: int, progress: Callable[[int, int], None]
) -> None:
    """Change the copy's tables, and take out all that answered the trials as they were."""
    about, trials = copy.metadata, source.table("trials")
    copy.set_metadata(about.model_copy(update={"observers": (), "networks": ()}))
    copy.clear("answers")
    copy.clear("true_eye")
    copy.file.pop(GROUP, None)
    changed = trials.assign(threshold=np.nan)
    if not what_if.changes_view:
        _replace_trials(copy, changed)
        return
    views = {row["trial"]: row for row in source.table("views").to_dict("records")}
    donors = {trial: trial for trial in views}
    measures = [name for name in trials if name not in (*COLUMNS["trials"], *about.factors)]
    changed = changed.rename(columns={name: f"source_{name}" for name in measures})
    if what_if.gaze == "other-trial":
        donors |= _donors([views[trial] for trial in trials.query("valid == 1")["trial"]], seed)
        changed["gaze_of_trial"] = trials["trial"].map(donors)
    if what_if.changes_eye:
        events = source.table("events")
        for table in ("gaze", "events", "online_events"):
            copy.clear(table)
        copy.append("events", events[events["kind"] == "message"])
    played_back = set(trials.dropna(subset=PLAYBACK)["trial"]) if PLAYBACK in trials else set()
    rewriter = _Rewriter(source, copy, what_if)
    for done, (trial, view) in enumerate(views.items(), start=1):
        rewriter.rewrite(view, views[donors[trial]], layers_follow=trial not in played_back)
        progress(done, len(views))
    if what_if.changes_eye:
        add_gaze_events(copy)
    # Nothing of this path is unseen: it is the networks' eye, exactly.
    slips = {
        view.note.trial: slip_against(view, EyeEstimate(eye_deg, unseen_deg2=0.0))["slip_arcmin"]
        for view, eye_deg in stored_views(copy)
    }
    _replace_trials(copy, changed.assign(slip_arcmin=trials["trial"].map(slips).round(9)))


def _replace_trials(copy: RecordingWriter, trials: pd.DataFrame) -> None:
    group = copy.file["trials"]
    for name in set(group) - set(COLUMNS["trials"]):
        del group[name]
    group.attrs["columns"] = [name for name in group.attrs["columns"] if name in group]
    copy.clear("trials")
    copy.append("trials", trials)


def _donors(views: list[Row], seed: int) -> dict[int, int]:
    """For each view, another of about its length. Where lengths are equal, each lends its gaze once."""
    if len(views) < 2:
        raise GazelockError("gaze=other-trial needs at least 2 valid trials. Use a longer recording.")
    rng = np.random.default_rng(derive_seed(seed, "other-trial"))
    donors: dict[int, int] = {}
    for group in _of_like_length(views):
        order = rng.permutation([view["trial"] for view in group]).tolist()
        donors |= dict(zip(order, order[1:] + order[:1], strict=True))
    return donors


def _of_like_length(views: list[Row]) -> Iterator[list[Row]]:
    """Groups of at least two."""
    group: list[Row] = []
    for index, view in enumerate(sorted(views, key=_length_s)):
        if min(len(group), len(views) - index) > 1 and _length_s(view) - _length_s(group[0]) > SAME_LENGTH_S:
            yield group
            group = []
        group.append(view)
    yield group


def _length_s(view: Row) -> float:
    return float(view["end_s"] - view["start_s"])


class _Rewriter:
    """One map moves the gaze, the eye's path and the layers, so that the three tables keep agreeing."""

    def __init__(self, source: Recording, copy: RecordingWriter, what_if: WhatIf) -> None:
        self._source, self._copy, self._what_if = source, copy, what_if
        self._gaze_s, self._flip_s = source.file["gaze/time_s"][:], source.file["frames/flip_s"][:]
        self._written_to_s = -np.inf

    def rewrite(self, view: Row, donor: Row, layers_follow: bool) -> None:
        source, what_if, scale = self._source, self._what_if, self._what_if.movement_scale
        shown = slice(*np.searchsorted(self._flip_s, stored_note(view).flip_span_s))
        used_s = source.file["frames/gaze_time_s"][shown]
        lead_s = np.fmax(GAZE_MARGIN_S, view["start_s"] - used_s[0]) + 1e-6
        length_s = min(_length_s(view), _length_s(donor)) + GAZE_MARGIN_S
        rows = slice(*np.searchsorted(self._gaze_s, donor["start_s"] + np.array([-lead_s, length_s])))
        time_s = self._gaze_s[rows] + (view["start_s"] - donor["start_s"])
        gaze_deg = source.array("gaze", POSITION, rows)
        drawn_deg = source.array("frames", DRAWN_FOR, shown)

        if what_if.changes_eye:
            own_deg, lent_deg = (source.array("eye_path", POSITION, _path_rows(v)) for v in (view, donor))
            # A shorter path holds its last position.
            lent_deg = lent_deg[np.minimum(np.arange(len(own_deg)), len(lent_deg) - 1)]
            to_deg, from_deg = _start_deg(own_deg), _start_deg(lent_deg)
            self._put("eye_path", POSITION, _path_rows(view), to_deg + scale * (lent_deg - from_deg))
            to_deg, from_deg = to_deg + _offset_deg(view), from_deg + _offset_deg(donor)
            gaze_deg, drawn_deg = (to_deg + scale * (deg - from_deg) for deg in (gaze_deg, drawn_deg))
            self._add_gaze(view, time_s, gaze_deg)

        tracked = np.isfinite(gaze_deg).all(axis=1)
        if not layers_follow or not tracked.any():
            return
        if what_if.delay_s or donor is not view:
            # Layers start where they did, or a lag would throw them back along the saccade before the view.
            wanted_s = np.fmax(used_s - what_if.delay_s, used_s[0]) + 1e-6
            used = np.maximum(np.searchsorted(time_s[tracked], wanted_s) - 1, 0)
            drawn_deg = gaze_deg[tracked][used]
            self._copy.file["frames/gaze_time_s"][shown] = time_s[tracked][used]
        self._put("frames", DRAWN_FOR, shown, drawn_deg)

    def _put(self, table: str, columns: tuple[str, str], rows: slice, values_deg: Floats) -> None:
        for name, values in zip(columns, values_deg.T, strict=True):
            self._copy.file[table][name][rows] = values

    def _add_gaze(self, view: Row, time_s: Floats, gaze_deg: Floats) -> None:
        """Only the views have a changed gaze. A jump back to the recorded one would pass for a saccade."""
        new = time_s > self._written_to_s
        self._written_to_s = time_s.max(initial=self._written_to_s)
        counter = self._copy.rows("gaze") + np.arange(new.sum())
        columns = (counter, time_s[new], *gaze_deg[new].T)
        trial = np.full(len(counter), view["trial"])
        self._copy.append("gaze", {**dict(zip(tables.GAZE, columns, strict=False)), "trial": trial})


def _path_rows(view: Row) -> slice:
    return slice(view["first_row"], view["first_row"] + len(stored_note(view).grid_s))


def _start_deg(path_deg: Floats) -> Floats:
    known_deg = path_deg[np.isfinite(path_deg).all(axis=1)]
    return known_deg[0] if len(known_deg) else np.zeros(2)


def _offset_deg(view: Row) -> Floats:
    return np.array([view["tracker_offset_x_deg"], view["tracker_offset_y_deg"]])
