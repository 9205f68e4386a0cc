"""A whole check, and the gate that `run` passes through."""

import json
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gazelock.app.check.measuring import measure_frames, measure_rig
from gazelock.app.check.remedies import with_remedies
from gazelock.app.check.verdict import Verdict, judge_plan, judge_rig
from gazelock.app.plan import Plan, check_plan
from gazelock.app.progress import notice
from gazelock.hardware.measured import Measured, measured_path
from gazelock.hardware.rig import Rig
from gazelock.paradigms.demands import Finding
from gazelock.paradigms.errors import GazelockError
from gazelock.recordings.files import staged


@dataclass(frozen=True)
class Check:
    rig: str
    whole_rig: Verdict
    verdicts: dict[str, Verdict]

    def passes(self, paradigm: str) -> bool:
        return self.whole_rig.passes and self.verdicts[paradigm].passes

    def as_json(self) -> str:
        def listed(verdict: Verdict) -> list[dict[str, Any]]:
            return [{k: v for k, v in vars(f).items() if k != "worth_trying"} for f in verdict.findings]

        verdicts = {
            name: {"passes": self.passes(name), "findings": listed(v)} for name, v in self.verdicts.items()
        }
        return json.dumps({"rig": self.rig, "findings": listed(self.whole_rig), "verdicts": verdicts})

    def as_text(self) -> str:
        parts = [f"Rig {self.rig}\n{_worded(self.whole_rig.findings)}"]
        for name, verdict in self.verdicts.items():
            word = "passes" if self.passes(name) else "FAILS" if verdict.failures else "FAILS with the rig"
            parts.append(f"{name}: {word}\n{_worded(verdict.findings)}")
        return "\n\n".join(part.rstrip() for part in parts)


def _worded(findings: Sequence[Finding]) -> str:
    lines = []
    for index, finding in enumerate(findings):
        start = f"  {finding.status.upper() if finding.status == 'fail' else finding.status:<8}"
        lines.append(
            textwrap.fill(
                f"{finding.subject}: {finding.cause}", 110, initial_indent=start, subsequent_indent=" " * 10
            )
        )
        if finding.remedy and finding.remedy not in [later.remedy for later in findings[index + 1 :]]:
            lines.append(textwrap.indent(textwrap.fill(f"Remedy: {finding.remedy}", 100), " " * 10))
    return "\n".join(lines)


def check_rig(
    plans: Sequence[Plan], rig_file: Path | None, reload: Callable[[], Rig], remedies: bool
) -> Check:
    """With a `rig_file`, a real rig is measured anew. The plans have not been rehearsed."""
    rig = plans[0].rig
    if rig_file and rig.tracker.is_real:
        notice("Measuring the tracker. Someone has to sit at it, and follow the window's instructions.")
        _store(measure_rig(plans[0]), rig_file)
        rig = reload()
    verdicts = {}
    for plan in plans:
        name, plan = plan.protocol.base.name, plan.model_copy(update={"rig": rig})
        try:
            check_plan(plan)
        except GazelockError as error:
            cause, _, remedy = str(error).rpartition(". ")
            verdicts[name] = Verdict((Finding("fail", "Screen", f"{cause}." if cause else remedy, remedy),))
            continue
        if rig_file and rig.measured:
            notice(f"Counting missed frames in {name}. Nobody needs to watch.")
            frames = {**rig.measured.frames, name: measure_frames(plan)}
            _store(rig.measured.model_copy(update={"frames": frames}), rig_file)
            rig = reload()
            plan = plan.model_copy(update={"rig": rig})
        fits = Finding("ok", "Screen", f"The stimuli fit, at {rig.screen.px_per_deg:.0f} pixels a degree.")
        verdict = Verdict((fits, *judge_plan(plan).findings))
        verdicts[name] = with_remedies(plan, verdict) if remedies else _pointing_to_remedies(verdict)
    return Check(rig.name, judge_rig(rig), verdicts)


def _pointing_to_remedies(verdict: Verdict) -> Verdict:
    remedy = "Check this paradigm alone, to have remedies tried in simulation."
    return Verdict(tuple(replace(f, remedy=remedy) if f.worth_trying else f for f in verdict.findings))


def _store(measured: Measured, rig_file: Path) -> None:
    with staged(measured_path(rig_file)) as partial:
        partial.write_text(measured.model_dump_json(indent=1), encoding="utf-8")


def require_deliverable(plan: Plan) -> None:
    """Refuse a session, unless it is a pilot, that the rig cannot deliver."""
    if plan.pilot:
        return
    failures = judge_rig(plan.rig).failures or with_remedies(plan, judge_plan(plan)).failures
    if failures:
        raise GazelockError(
            f"The rig '{plan.rig.name}' cannot deliver {plan.protocol.base.name}.\n{_worded(failures)}\n"
            "To run it anyway, with every row marked as not for analysis, add --pilot."
        )
