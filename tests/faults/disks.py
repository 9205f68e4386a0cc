"""A disk that is full or read-only, from the start or from the middle of a session."""

import subprocess
import time
from contextlib import contextmanager, suppress
from functools import partial

from faults.person import numbered_tracker
from faults.sitting import NAME, Cue, announced_by, check_kept, command, files_in, finish_by_resume, sitting
from support.kills import acknowledged
from support.live import gazelock, press, wait_until


@contextmanager
def small_disk(folder):
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    try:
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, spare_bytes=0):
    with (disk / "filler.toml").open("ab", buffering=0) as filler:
        with suppress(OSError):
            while True:
                filler.write(bytes(2**20))
        filler.truncate(filler.tell() - spare_bytes)


def make_room(disk):
    (disk / "filler.toml").unlink()


def forbid(disk):
    disk.chmod(0o555)


def allow(disk):
    disk.chmod(0o755)


def mount_read_only(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)


def from_the_start(folder, spoil):
    with small_disk(folder) as disk, numbered_tracker() as device:
        spoil(disk)
        for arguments in (
            ["run", *command(folder, device, out=disk / NAME)],
            ["simulate", "vernier", "--trials", 5, "--model", "none", "--out", disk / NAME],
        ):
            refused = gazelock(*arguments)
            assert refused.returncode == 1, refused
            assert refused.stderr.startswith("Error: "), refused.stderr
            assert not files_in(disk), files_in(disk)


def _await_the_pause(person):
    wait_until(lambda: any("the recorder" in said["body"]["text"] for said in person.markers("message")), 90)


def full_for_a_while(folder):
    """Not even a sample is lost."""
    with small_disk(folder) as disk, numbered_tracker() as device:
        arguments = command(folder, device, trials=8, out=disk / NAME)
        with sitting(arguments, device, Cue("isi", 2, partial(fill, disk))) as (run, person):
            _await_the_pause(person)
            time.sleep(10)
            make_room(disk)
            assert "Make room" in run.finish()
        assert check_kept(disk / NAME, announced_by(person))["valid"].sum() == 8


def full_until_stopped(folder):
    with small_disk(folder) as disk, numbered_tracker() as device:
        arguments = command(folder, device, trials=8, out=disk / NAME)
        with sitting(arguments, device, Cue("isi", 3, partial(fill, disk))) as (run, person):
            _await_the_pause(person)
            press("Escape")
            output = run.finish(1)
        assert "Its data are safe" in output, output
        promised = acknowledged(person)
        assert len(promised) >= 2
        make_room(disk)
        finish_by_resume(arguments, device, disk / NAME, promised)


def spoiled_for_the_build(folder, spoil, mend):
    with small_disk(folder) as disk, numbered_tracker() as device:
        with sitting(command(folder, device, trials=3, out=disk / NAME), device) as (run, person):
            wait_until(lambda: person.markers("trial"), 120)
            supervisor = run.members()["supervisor"]
            # The recorder leaves last, and its log goes with it.
            wait_until(lambda: not (disk / f"{NAME}.spool-wal").exists())
            supervisor.suspend()
            spoil(disk)
            supervisor.resume()
            output = run.finish(1)
        assert "Its data are safe" in output, output
        refused = gazelock("report", disk / NAME, "--out", folder / "report.html")
        assert (refused.returncode, "Traceback" in refused.stderr) == (1, False), refused
        mend(disk)
        assert check_kept(disk / NAME, announced_by(person))["valid"].sum() == 3


def reading_a_read_only_folder(folder):
    with small_disk(folder) as disk:
        assert not gazelock(
            "simulate", "vernier", "--trials", 5, "--model", "none", "--out", disk / NAME
        ).returncode
        mount_read_only(disk)
        read = gazelock("report", disk / NAME, "--out", folder / "report.html")
        assert not read.returncode, read


def cases():
    yield "full disk from the start", partial(from_the_start, spoil=fill)
    yield "full disk for a while", full_for_a_while
    yield "full disk until stopped", full_until_stopped
    for spare_kb in (0, 300):
        spoil = partial(fill, spare_bytes=1024 * spare_kb)
        yield (
            f"full disk in the build, {spare_kb} KB free",
            partial(spoiled_for_the_build, spoil=spoil, mend=make_room),
        )
    yield "read-only folder from the start", partial(from_the_start, spoil=forbid)
    yield "read-only mount from the start", partial(from_the_start, spoil=mount_read_only)
    yield "read-only folder in the build", partial(spoiled_for_the_build, spoil=forbid, mend=allow)
    yield "read-only mount, to report from", reading_a_read_only_folder
