"""Each page's commands run in order, as written but for their length, and its links lead somewhere."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from gazelock.app import api
from gazelock.app.cli import app
from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
SHORTER = {
    "simulate": ["--trials", "12"],
    "run": ["--trials", "1", "--set", "rig.calibration.at_start=false", "--set", "max_dropped_fraction=1"],
    "plan": ["--trials", "40"],
    "train": ["--effort", "0.01"],
    "reproduce": ["--quick"],
}
# It downloads its weights. test_user_models.py runs it on untrained ones.
RUN_ELSEWHERE = "resnet.py"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gazelock ")]


def name(page):
    return page.relative_to(CHECKOUT).as_posix()


@pytest.fixture
def lab_folder(page, tmp_path, monkeypatch, short_simulation):
    """With the files that the pages take a reader to have."""
    monkeypatch.chdir(tmp_path)
    if page.parent.name == "networks":
        api.simulate("stabilization", "threshold.h5", trials=36, models=[], settings={"conditions": "normal"})
        for recording in ("main.h5", "P07.h5"):
            shutil.copy(short_simulation, recording)
    shutil.copytree(CHECKOUT / "docs/examples", "docs/examples")
    Path("rig.toml").write_text('preset = "sim-dpi-240"')
    eye = np.cumsum(np.random.default_rng(0).normal(0, 0.004, (5000, 2)), axis=0)
    np.savetxt("f01.001.dat", np.c_[2 * np.arange(5000), eye, eye], "%.5f", "\t")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=name)
@pytest.mark.usefixtures("lab_folder")
def test_its_commands_and_short_scripts_run(page, request):
    for words in commands(page):
        if words[0] == "run":
            request.getfixturevalue("screen")
        if RUN_ELSEWHERE not in " ".join(words):
            result = CliRunner().invoke(app, [*words, *SHORTER.get(words[0], ())], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()
    for script in blocks(page, "python"):
        if "class " not in script:
            exec(script.replace("trials=120", "trials=12"), {})


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_what_its_text_names_exists(page):
    text = page.read_text(encoding="utf-8")
    for module in re.findall(r"python -m (gazelock[\w.]+)", text):
        assert importlib.import_module(module).__spec__
    prose, known = re.sub(r"```.*?```", "", text, flags=re.DOTALL), typer.main.get_command(app).commands
    for command, rest in re.findall(r"`gazelock ([a-z]+)([^`]*)`", prose):
        options = {option for parameter in known[command].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= {*options, "--help"}
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
