import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from command import run
from samples import sample

import randstab as rs
from randstab.guarantees.table import METHODS

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md"))}
"""The README and the tutorials show their output, and run in test_tutorials."""


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=page.name)
        for page, text in PAGES.items()
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    ],
)
def test_an_example_runs_and_prints(code, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec(code, {"__name__": "example"})
    assert capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        line
        for text in PAGES.values()
        for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        for line in block.splitlines()
        if line.startswith("randstab ") and not re.search("dask|launcher", line)  # see test_engines
    ],
)
def test_a_command_runs(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = sample()
    table = pd.DataFrame({"patient": range(40), "dose": data.X[:, 0], "outcome": data.y})
    table.to_csv("cohort.csv", index=False)
    table.drop(columns="outcome").head().to_csv("new.csv", index=False)
    assert run(*shlex.split(line, comments=True)[1:], "data.rows=100", "draws=2") == 0
    assert list(tmp_path.glob("outputs/**/report.html"))


def test_every_public_name_is_on_the_api_page():
    assert [name for name in rs.__all__ if f"`{name}`" not in PAGES[ROOT / "docs/api.md"]] == []


@pytest.mark.slow
def test_the_site_builds_without_a_warning(tmp_path):
    """A link to a page, a heading or a picture that does not exist is a warning."""
    options = "--quiet", "--fail-on-warning", "--conf-dir", "scripts/manual"
    build = [sys.executable, "-m", "sphinx", *options, ".", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    reference = "".join(page.read_text("utf-8") for page in tmp_path.glob("docs/reference/*.html"))
    anchors = set(re.findall(r'id="(?:module-)?randstab\.(\w+)"', reference))
    assert set(rs.__all__) <= anchors
    assert "data.missing_target" in reference


def test_every_method_study_and_experiment_is_documented():
    names = [
        *METHODS,
        *(file.stem for kind in ("study", "experiment") for file in ROOT.glob(f"conf/{kind}/*")),
    ]
    words = set(re.findall(r"\w+", " ".join(PAGES.values())))
    assert [name for name in names if name not in words] == []
