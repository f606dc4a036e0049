import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from command import result_in
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
def test_a_wheel_runs_the_main_job_from_another_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    program = (
        "from randstab.cli.arguments import conf_folder; print(conf_folder());"
        "from randstab.cli.main import main; main()"
    )

    def command(*arguments, cwd=tmp_path):
        return subprocess.run(
            [sys.executable, "-P", "-c", program, *arguments],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            capture_output=True,
            text=True,
        )

    assert not list((tmp_path / "site").rglob("experiment*/"))
    refused = command("+experiment=coverage")
    assert (refused.returncode, "Clone its repository" in refused.stderr) == (2, True)
    assert "data_sets: 1000" in command("+experiment=coverage", "--cfg=job", cwd=ROOT).stdout
    done = command("algorithm=kernel_ridge", "removals=5", "hydra.run.dir=run")
    assert done.stdout.startswith(str(tmp_path / "site/randstab/conf")), done.stderr
    assert result_in(tmp_path / "run")["metrics"]["test_error"]["value"] < 0.1


def test_the_tested_versions_are_within_the_allowed_ranges():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    tested = dict(pin.split("==") for pin in pins)
    for needed in map(Requirement, project["dependencies"]):
        assert tested[needed.name] in needed.specifier
