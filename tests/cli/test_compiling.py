"""What `randstab --compile` leaves for a first job to do."""

import subprocess
import sys

import pytest

FIRST_JOB = """
import numba.core.event
import randstab as rs
from sklearn.ensemble import RandomForestClassifier

train, test = rs.load("breast_cancer").split(0.8)
with numba.core.event.install_recorder("numba:compile") as compiled:
    for learner in (rs.SVM(), RandomForestClassifier(3)):
        rs.stability(rs.Preprocessed(learner), train, test, removals=5, draws=1)
print({event.data["dispatcher"].__name__ for _, event in compiled.buffer} or "nothing")
"""


@pytest.mark.slow
def test_a_job_after_it_compiles_nothing():
    subprocess.run([sys.executable, "-m", "randstab", "--compile"], check=True)
    job = subprocess.run([sys.executable, "-c", FIRST_JOB], capture_output=True, text=True)
    assert job.stdout.strip() == "nothing", job.stderr
