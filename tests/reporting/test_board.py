"""What TensorBoard's own reader finds in the events."""

from contextlib import suppress
from pathlib import Path

import pytest
from command import SMALL, run
from events import curves_in, hparams_in, loaded
from numpy.testing import assert_allclose
from samples import Mean, sample
from tensorboard.util.tensor_util import make_ndarray

import randstab as rs
from randstab.reporting.live_board import live_board

TRAIN, TEST = sample(), sample(seed=1)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_hidden_units_gives_overlaid_curves_and_a_true_row_for_each_setting():
    job = (
        *SMALL,
        "study=hidden_units",
        "algorithm.steps=2",
        "study.n_estimators=2",
        "hydra.run.dir=r",
    )
    assert run(*job, "study.hidden_units=[0,2,3]") == 0
    assert run(*job, "study.hidden_units=[0,2]", "overwrite=true") == 0
    table, found = rs.load_result("r").tables["hidden_units"].frame, curves_in("r")
    rows = hparams_in("r")
    assert len(rows) == 4
    for name, row in rows.items():
        kind = {"none": "single", "subagging": "subagged"}[row["ensemble"]]
        width = row["algorithm.hidden_units"]
        (line,) = table.query(f"hidden_units == {width} and network == {kind!r}").itertuples()
        assert found[name]["metrics/loss"] == {0: pytest.approx(line.loss)}
        curve = found[line.network]["along_hidden_units/loss"]
        assert (list(curve), curve[line.hidden_units]) == ([0, 2], pytest.approx(line.loss))
    rs.load_result("r").to_tensorboard("again")
    assert (curves_in("again"), hparams_in("again")) == (found, rows)


def test_a_selection_has_each_candidates_own_hyperparameters():
    assert run(*SMALL, "study=selection", "study.grid={C:[0.5,7]}", "hydra.run.dir=r") == 0
    rows, found = hparams_in("r"), curves_in("r")
    scores = rs.load_result("r").tables["candidates"].frame.set_index("candidate")["score"]
    assert sorted(row["algorithm.C"] for row in rows.values()) == [0.5, 7]
    for name, row in rows.items():
        assert_allclose(found[name]["metrics/score"][0], scores[f"C={row['algorithm.C']:g}"], 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "tag", "steps"),
    [
        (
            lambda: rs.training_curve(rs.MLP(2, steps=5), TRAIN, TEST, every=2, draws=1),
            "along_training/weight_distance",
            {".": [2, 4, 5]},
        ),
        (
            lambda: rs.subagging_study(rs.SVM(), TRAIN, TEST, fractions=[0.5], n_estimators=[2, 4]),
            "along_ensemble_size/hypothesis_stability",
            {"single": [1, 2, 4], "subagged on 0.5": [2, 4]},
        ),
        (
            lambda: rs.stability_curve_study(rs.SVM(), TRAIN, train_sizes=[10, 20], resamples=2),
            "along_sample_size/test_error",
            {".": [10, 20]},
        ),
        (
            lambda: rs.bound_curves_study(rs.SVM(), TRAIN, TEST, parameter="rows", values=[10, 30]),
            "along_sample_size/test_error",
            {".": [10, 30]},
        ),
        (lambda: rs.stability(rs.SVM(), TRAIN, TEST), "metrics/loo_error", {".": [0]}),
    ],
)
def test_a_result_has_real_steps_and_replaces_its_own_events(study, tag, steps):
    result = study()
    for _ in range(2):
        result.to_tensorboard("board")
    assert {
        run: list(tags[tag]) for run, tags in curves_in("board").items() if tag in tags
    } == steps
    assert len(list(Path("board").glob("events.*"))) == 1


def test_curves_are_there_while_a_study_runs(monkeypatch):
    monkeypatch.setattr("randstab.reporting.live_board._MOST_OF_THE_TIME", 1e9)
    monkeypatch.setattr("randstab.reporting.live_board._SECONDS_BETWEEN_PROGRESS", 0)
    seen = []

    class Watching(Mean):
        def fit(self, data, r):
            seen.append(curves_in("live").get(".", {}))
            return super().fit(data, r)

    with live_board(Path("live")):
        sizes = {"train_sizes": [5, 10, 20], "resamples": 2, "removals": 1}
        rs.stability_curve_study(Watching(), sample("regression"), **sizes)
    steps = [tuple(tags.get("along_sample_size/test_error", ())) for tags in seen]
    assert list(dict.fromkeys(steps)) == [(), (5,), (5, 10)]
    assert any(tag.startswith("progress_by_second/") for tag in seen[-1])
    assert curves_in("live") == {}


def test_a_running_tensorboard_ends_with_the_final_curve_alone(monkeypatch):
    monkeypatch.setattr("randstab.reporting.live_board._MOST_OF_THE_TIME", 1e-9)

    def distances():
        found = reader.Reload().Tensors(".", "along_training/weight_distance")
        return [make_ndarray(point.tensor_proto).item() for point in found]

    with live_board(Path("live")):
        curve = rs.training_curve(rs.MLP(2, steps=4), TRAIN, TEST, every=2, draws=1)
        reader = loaded("live")
        first = distances()
    curve.to_tensorboard("live")
    final = pytest.approx(list(curve.to_frame()["weight_distance"]))
    assert len(first) == 2
    assert first != final
    assert distances() == final


def test_a_job_that_fails_leaves_no_curve():
    with suppress(KeyboardInterrupt), live_board(Path("live")):
        rs.training_curve(rs.MLP(2, steps=4), TRAIN, TEST, draws=1)
        assert curves_in("live")
        raise KeyboardInterrupt
    assert not Path("live").exists()


def test_a_file_in_the_folders_place_is_a_clear_error():
    Path("board").write_text("mine")
    with pytest.raises(rs.ResourceError, match="Choose another folder"):
        rs.stability(rs.SVM(), TRAIN, TEST).to_tensorboard("board")
