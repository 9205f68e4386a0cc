"""Set gazelock up in .venv, then run it or its checks.

python bootstrap.py demo     any gazelock command
python bootstrap.py test     ruff, mypy, import-linter and the tests; further arguments go to pytest
python bootstrap.py soak     a long session, 500 kills and other faults; --help lists the options
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
FOLDERS = ("app", "hardware", "models", "paradigms", "recordings")
# A virtual screen, software OpenGL, synthetic key presses, and what Qt and Psychtoolbox load.
DEBIAN_PACKAGES = (
    "xvfb xdotool iproute2 fonts-dejavu-core libgl1 libgl1-mesa-dri libglx-mesa0 libglu1-mesa libegl1 "
    "libfontconfig1 libdbus-1-3 libusb-1.0-0 libxi6 libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 "
    "libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 libxcb-image0 libxcb-render-util0 libjack-jackd2-0"
)


def run(*command: object, **options: object) -> None:
    status = subprocess.run([str(word) for word in command], **options).returncode
    if status:
        sys.exit(status)


def install(extra: str) -> None:
    if not (3, 10) <= sys.version_info[:2] <= (3, 12):
        sys.exit(
            f"PsychoPy needs Python 3.10 to 3.12, and this is {sys.version.split()[0]}. Use one of those."
        )
    stamp = ENVIRONMENT / f"installed{extra}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing gazelock in {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    if not shutil.which("pip", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run(PROGRAMS / "python", "-m", "pip", "install", "--editable", f".{extra}", cwd=ROOT)
    stamp.write_text(wanted)


def install_system_packages() -> None:
    if not shutil.which("dpkg-query"):
        if not shutil.which("Xvfb"):
            print(f"Window tests need Linux with these packages, or their equivalents: {DEBIAN_PACKAGES}")
        return
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    missing = [name for name in DEBIAN_PACKAGES.split() if f"{name} installed" not in listed]
    if not missing:
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if as_root and (
        not shutil.which("sudo") or subprocess.run([*as_root, "true"], capture_output=True).returncode
    ):
        print(f"Window tests need more packages: sudo apt-get install {' '.join(missing)}")
        return
    run(*as_root, "apt-get", "update", "-qq")
    run(*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "-y", *missing)


def check(pytest_arguments: list[str]) -> None:
    # mypy does not follow pyproject's package-dir mapping, so it gets the folders under their real name.
    package = ROOT / ".build" / "links" / "gazelock"
    package.mkdir(parents=True, exist_ok=True)
    for folder in FOLDERS:
        if not (package / folder).exists():
            (package / folder).symlink_to(Path("..", "..", "..", folder), target_is_directory=True)
    run(PROGRAMS / "ruff", "check", ".", cwd=ROOT)
    run(PROGRAMS / "ruff", "format", "--check", ".", cwd=ROOT)
    run(PROGRAMS / "mypy", "-p", "gazelock", cwd=ROOT)
    run(PROGRAMS / "lint-imports", cwd=ROOT)
    # Live sessions spend most of their time waiting for the next frame, so two fit side by side.
    run(PROGRAMS / "pytest", "--numprocesses=2", "--dist=worksteal", *pytest_arguments, cwd=ROOT)


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] not in ("test", "soak"):
        install("")
        # Ctrl-C is gazelock's to handle: it ends a session in order.
        signal.signal(signal.SIGINT, lambda *_: None)
        run(PROGRAMS / "gazelock", *arguments)
        return
    install_system_packages()
    install("[dev]")
    if arguments[0] == "test":
        check(arguments[1:])
    else:
        run(PROGRAMS / "python", "-m", "faults", *arguments[1:], cwd=ROOT / "tests")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
