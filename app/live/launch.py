"""A live session from start to file."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from gazelock.app.check.verdict import latency_is_lower_bound, latency_s
from gazelock.app.engine.memory import Past
from gazelock.app.live.ctrl_c import first_ctrl_c_calls
from gazelock.app.live.run_file import running_sessions
from gazelock.app.live.setup import Purpose, Setup
from gazelock.app.live.supervisor import Supervisor
from gazelock.app.plan import Plan
from gazelock.app.progress import notice, progress_bar
from gazelock.app.resume import Progress, read_progress, require_same_session
from gazelock.app.storage import describe, finish, recover
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import locked, refuse_existing, spool_path
from gazelock.recordings.provenance import new_segment
from gazelock.recordings.reader import Recording
from gazelock.recordings.spool import Spool

# On the session clock, between a resumed segment and the one before.
SEGMENT_GAP_S: Final = 10.0
STILL_BUILDING: Final = "The recording is being built. Press Ctrl-C again to leave that for later."
ADD_RESUME: Final = "Choose another name, or add --resume to go on with it."


class RunResult(NamedTuple):
    path: Path
    is_complete: bool
    """False if the session was stopped early and can be resumed."""


def run_live(
    plan: Plan,
    out: Path,
    *,
    resume: bool = False,
    keeps_seed: bool = False,
    purpose: Purpose = "trials",
    usual_loop: bool = False,
) -> RunResult:
    """On a resume the recording's seed is used, unless `keeps_seed` says that the user chose this one."""
    # Where no console is ever opened, nothing else clears the run files of killed sessions.
    running_sessions()
    with locked(out):
        stored, earlier = None, Progress(Past())
        if resume:
            recover(out)
            with Recording(out) as recording:
                stored, earlier = recording.metadata, read_progress(recording)
            plan = plan if keeps_seed else plan.model_copy(update={"seed": stored.seed})
            require_same_session(plan, stored, out)
        else:
            refuse_existing(out, ADD_RESUME)
        schedule = plan.schedule()
        schedule.restore(earlier.past.rows)
        if schedule.upcoming is None:
            return RunResult(out, True)

        start_s = earlier.end_s + SEGMENT_GAP_S if stored else 0.0
        segment = new_segment(start_s, time.perf_counter() - start_s)
        if plan.rig.is_simulated or plan.rig.measured:
            facts = {"latency_s": latency_s(plan), "latency_is_lower_bound": latency_is_lower_bound(plan.rig)}
            segment = segment.model_copy(update={"facts": facts})
        if stored:
            segment = segment.model_copy(
                update={"facts": {**segment.facts, "rig": plan.rig.model_dump(mode="json")}}
            )
        metadata = (
            stored.model_copy(update={"segments": (*stored.segments, segment)})
            if stored
            else describe(plan, segment)
        )
        setup = Setup(
            plan=plan,
            task=plan.protocol.task(),
            run=metadata.run,
            clock_origin_s=segment.clock_origin_s,
            out=str(out.absolute()),
            observers=metadata.observers,
            purpose=purpose,
            usual_loop=usual_loop,
        )
        with progress_bar("Trials") as progress:
            supervisor = Supervisor(setup, earlier.past, earlier.last_life, progress)
            with suppress(KeyboardInterrupt):
                Spool.create(spool_path(out), metadata)
                supervisor.run()
        if supervisor.last_trial == earlier.past.last_trial and not supervisor.is_complete:
            Spool.delete(spool_path(out))
            raise GazelockError(
                supervisor.failure or "The session was stopped before any trial; nothing was written."
            )
        try:
            with first_ctrl_c_calls(lambda: notice(STILL_BUILDING)):
                finish(out, plan.networks)
        except KeyboardInterrupt:
            raise GazelockError(
                f"Building {out} was stopped. Its data are safe in {spool_path(out)}: "
                "`gazelock report` finishes it."
            ) from None
    if supervisor.failure:
        raise GazelockError(f"{supervisor.failure} The trials so far are in {out}; add --resume to go on.")
    return RunResult(out, supervisor.is_complete)
