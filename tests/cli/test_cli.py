import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from command import SMALL, result_in, run, run_apart
from events import hparams_in
from samples import sample
from sklearn.linear_model import LogisticRegression
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

import randstab as rs
from experiments.ida_runs import published
from randstab.cli.arguments import conf_folder
from randstab.cli.experiments import experiments_conf
from randstab.data.load import BUNDLED_SETS, NAMED_SETS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp_path")]


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(path, **columns):
    data = sample(rows=40)
    pd.DataFrame({"age": data.X[:, 0], "dose": data.X[:, 1], "outcome": data.y} | columns).to_csv(
        path, index=False
    )
    return path


def test_the_default_job_equals_the_python_api(tmp_path, capsys):
    assert run("hydra.run.dir=run") == 0
    result = result_in(tmp_path / "run")
    train, test = rs.load("breast_cancer").split(0.3, seed=0, stratify=True)
    expected = rs.stability(rs.Preprocessed(rs.SVM()), train, test).metrics()
    assert {name: m["value"] for name, m in result["metrics"].items()} == pytest.approx(
        {name: m.value for name, m in expected.items()}
    )
    assert (result["format_version"], result["study"]) == (2, "stability")
    assert (result["data"]["rows"], result["data"]["columns"]) == (569, 30)
    assert len(pd.read_csv("run/influential_rows.csv")) == 398
    assert "data:image/png" in (tmp_path / "run/report.html").read_text("utf-8")
    assert "hypothesis_stability" in capsys.readouterr().out

    events = EventAccumulator("run").Reload()
    logged = events.Scalars("metrics/loo_error")[0].value
    assert logged == pytest.approx(expected["loo_error"].value)
    assert events.Histograms("training_rows/output_change")[0].histogram_value.num == 398
    assert events.Images("stability/influence")[0].encoded_image_string.startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "choice",
    [
        f"{path.parent.name}={path.stem}"
        for group in ("algorithm", "ensemble", "study", "data")
        for path in sorted((conf_folder() / group).glob("*.yaml"))
    ],
)
def test_every_choice_runs(choice, tmp_path, request):
    group, name = choice.split("=")
    if name in set(NAMED_SETS) - set(BUNDLED_SETS):
        request.getfixturevalue("real_data")
    data = (
        []
        if group == "data"
        else ["data=linear" if name == "svr" else "data=moons", "data.rows=60"]
    )
    data += ["data.rows=300"] * (name in ("covertype", "mnist", "notmnist", "har"))
    data += ["algorithm=logistic"] * (name == "risk_instability")
    data += ["++study.effort=0.1"] * (name in ("audit", "hidden_units", "stabilize"))
    if name == "subgroups":
        data = ["data=diabetes", "data.rows=60", "study.by=sex"]
    if name == "convnet":
        request.getfixturevalue("real_data")
        data = ["data=mnist", "data.rows=60", "data.preprocess=none"]
    assert run(choice, *data, "draws=2", "removals=4", "hydra.run.dir=run") == 0
    assert result_in(tmp_path / "run")["tables" if name == "subgroups" else "metrics"]


@pytest.mark.parametrize("flag", ["--config-path=first", "--config-dir=first/.hydra"])
def test_a_saved_config_repeats_its_run_from_another_folder(tmp_path, flag, monkeypatch):
    name = "Größe, ${x} = 'a'.csv"
    write_table(tmp_path / name)
    settings = ["algorithm=mlp", "algorithm.steps=5", "ensemble=subagging", "seed=3", "draws=2"]
    assert (
        run(f"data.path={name}", "data.target=outcome", *settings, "hydra.run.dir=sub/first") == 0
    )
    monkeypatch.chdir("sub")
    assert run(flag, "hydra.run.dir=second") == 0
    assert result_in(tmp_path / "sub/second") == result_in(tmp_path / "sub/first")


def test_a_sweep_ends_in_one_summary_and_one_hparams_row_a_job(tmp_path, capsys):
    assert (
        run("-m", *SMALL, "algorithm=svm,mlp", "ensemble=none,subagging", "hydra.sweep.dir=sweep")
        == 0
    )
    summary = pd.read_csv("sweep/summary.csv")
    assert list(summary["algorithm"]) == ["svm", "svm", "mlp", "mlp"]
    for job, line in summary.iterrows():
        metrics = result_in(tmp_path / f"sweep/{job}")["metrics"]
        assert line["test_error"] == pytest.approx(metrics["test_error"]["value"])
        (row,) = hparams_in(f"sweep/{job}").values()
        assert row["ensemble"] == line["ensemble"]
    assert len(list(tmp_path.rglob("events.out.*"))) == 5  # and the means
    assert "4 of 4 jobs finished" in capsys.readouterr().out


def test_a_failing_job_does_not_stop_a_sweep():
    done = run_apart("-m", *SMALL, "algorithm.C=1,-1,2", "hydra.sweep.dir=sweep")
    assert done.returncode == 2
    assert "job 1" in done.stderr
    assert "Traceback" not in done.stderr
    assert list(pd.read_csv("sweep/summary.csv")["error"].notna()) == [False, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.path=table.csv data.target=Outcom", "Did you mean 'outcome'"),
        (
            "data.path=gaps.csv data.target=outcome data.impute=false",
            "line 5: 'dose' is missing (NaN)",
        ),
        ("data.path=nowhere.csv data.target=y", "Cannot read"),
        ("data.target=y", "Set data.path"),
        ("algorithm.C=-1", "C must be"),
        ("algorithm.depth=3", "algorithm.depth"),
        ("+algorithm.depth=3", "depth"),
        ("+study.colour=3", "colour"),
        ("+colour=3", "colour"),
        ("algorithm=svn", "svm"),
        ("algorithm=tree algorithm.max_depth=-2", "max_depth"),
        ("algorithm._target_=no.such.Thing", "Cannot build the algorithm"),
        ("algorithm.C=[", "algorithm.C"),
        ("seed=x", "seed must be"),
        ("silence=[gap]", "Did you mean 'gaps'"),
        ("loss=hindge", "Did you mean 'hinge'"),
        ("data.test_size=2.5", "test_size"),
        ("data.split=2", "official split"),
        ("study=hidden_units algorithm=svm", "algorithm=mlp"),
        ("study=subagging ensemble=bagging", "ensemble=none"),
        ("engine=dask", "engine.address"),
        ("hydra.run.dir=table.csv/run", "Cannot write to"),
        ("--config-path nowhere", "needs a folder"),
    ],
)
def test_a_mistake_gets_one_short_line_and_exit_2(tmp_path, capsys, arguments, message):
    write_table(tmp_path / "table.csv")
    write_table(tmp_path / "gaps.csv", dose=[1, 2, 3, np.nan] * 10)
    assert run(*arguments.split()) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert len(error) < 450
    assert not list(tmp_path.glob("outputs/*/*"))


def test_gaps_are_filled_and_reported(tmp_path):
    write_table(tmp_path / "gaps.csv", dose=[1, 2, 3, np.nan] * 10, site=["a", None] * 20)
    assert run("data.path=gaps.csv", "data.target=outcome", "hydra.run.dir=run") == 0
    assert result_in(tmp_path / "run")["warnings"][:2] == [
        "Gaps in 'dose' (10) were imputed with the training median.",
        "Gaps in 'site' (20) are a category of their own.",
    ]


def test_a_silenced_warning_is_left_out_and_the_others_keep_their_codes(tmp_path, capsys):
    write_table(tmp_path / "gaps.csv", dose=[1, 2, 3, np.nan] * 10)
    job = ["data.path=gaps.csv", "data.target=outcome", "study=predict", "loss=hinge"]
    assert run(*job, "hydra.run.dir=all") == 0
    assert {"gaps", "unused-setting"} <= set(result_in(tmp_path / "all")["warning_codes"])
    capsys.readouterr()
    assert run(*job, "silence=[gaps,few-rows]", "hydra.run.dir=run") == 0
    assert "[gaps]" not in "".join(capsys.readouterr())
    codes = [warning.code for warning in rs.load_result("run").warnings]
    assert ("gaps" in codes, "unused-setting" in codes) == (False, True)


@pytest.mark.parametrize(
    ("study", "options"),
    [("performance", {"repeats": 1}), ("row_effects", {}), ("risk_instability", {"resamples": 9})],
)
def test_a_question_without_a_study_function_reports_on_the_whole_table(study, options, tmp_path):
    write_table(tmp_path / "t.csv")
    settings = [f"study.{key}={value}" for key, value in options.items()]
    job = ["data.path=t.csv", "data.target=outcome", "algorithm=logistic", "data.preprocess=none"]
    assert run(f"study={study}", *job, *settings, "hydra.run.dir=run") == 0
    learner = LogisticRegression(max_iter=1000)
    expected = getattr(rs, study)(learner, rs.load("t.csv", target="outcome"), **options).report()
    found = rs.load_result("run")
    assert found.summary[1:] == expected.summary
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_a_finished_run_is_not_overwritten_unasked(tmp_path):
    assert run(*SMALL, "hydra.run.dir=run") == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    assert run(*SMALL, "seed=1", "hydra.run.dir=run") == 2
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    assert run(*SMALL, "seed=1", "hydra.run.dir=run", "overwrite=true") == 0
    assert result_in(tmp_path / "run")["config"]["seed"] == 1


def test_users_text_stays_text(tmp_path, capsys):
    write_table(tmp_path / "![x](y)<i>.csv", outcome=["=1+1", "<b>[red]$x$"] * 20)
    assert run("data.path=![x](y)<i>.csv", "data.target=outcome", "hydra.run.dir=run") == 0
    assert "<b>[red]$x$" in capsys.readouterr().out
    (text,) = EventAccumulator("run").Reload().Tensors("summary")
    shown = markdown_to_safe_html(text.tensor_proto.string_val[0])
    assert "![x](y)&lt;i&gt;.csv" in shown
    assert "<img" not in shown
    assert "<b>" not in (tmp_path / "run/report.html").read_text("utf-8")
    assert set(pd.read_csv("run/influential_rows.csv")["label"]) == {"'=1+1", "<b>[red]$x$"}


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "randstab", "--help"],
        capture_output=True,
        text=True,
    )
    assert "study: " in done.stdout
    loaded = {line.rsplit("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "hydra" in loaded
    assert not loaded & {"torch", "sklearn", "numba", "pandas", "matplotlib"}


REPRODUCTIONS = ["ensemble_size", "hidden_units", "subagging_mlp", "subagging_svm"]
PARTLY_REPRODUCED = ["resource_aware", "selection_wins"]
OTHER_EXPERIMENTS = sorted(
    {path.stem for path in (experiments_conf() / "experiment").glob("*.yaml")}
    - {*REPRODUCTIONS, *PARTLY_REPRODUCED, "flipped_labels"}
)


def quick_table(name):
    assert run(f"+experiment={name}", "quick=true", "hydra.run.dir=run") == 0
    assert EventAccumulator("run").Reload().Tags()["images"]
    return pd.read_csv("run/table.csv")


@pytest.mark.parametrize("name", OTHER_EXPERIMENTS)
def test_an_experiment_runs_in_quick_mode(name, request):
    if name not in ("coverage", "informative_bounds", "split_tradeoff"):
        request.getfixturevalue("real_data")
    assert len(quick_table(name)) > 1


def test_flipped_labels_are_found():
    assert quick_table("flipped_labels")["auc"].min() >= 0.9


@pytest.mark.parametrize("name", REPRODUCTIONS)
def test_a_reproduction_comes_near_every_published_cell(name, real_data):
    table, theirs = quick_table(name), published(name)
    assert (list(table.columns), len(table)) == (list(theirs.columns), len(theirs))
    assert table.notna().all(axis=None)
    assert 0 < (table["test_error"] - theirs["test_error"]).abs().mean() < 5


def test_few_bit_models_come_near_the_published_errors(real_data):
    table, theirs = quick_table("resource_aware"), published("resource_aware")
    assert (list(table.columns), list(table["n"])) == (list(theirs.columns), [25, 100])
    assert table.notna().all(axis=None)
    assert 0 < (table["test_error"] - theirs["test_error"][:2]).abs().mean() < 10


def test_every_pair_of_classes_has_a_winner(real_data):
    table = quick_table("selection_wins")
    assert (list(table.columns), len(table)) == (list(published("selection_wins").columns), 6)
    assert (table[["kcv", "loo", "stab", "marg"]].sum(axis=1, skipna=False) >= table["pairs"]).all()


def test_bounds_hold_in_sample_only_when_preprocessing_is_set_aside(tmp_path):
    kinds = {}
    for mode in ("once", "set_aside"):
        assert (
            run(
                "study=bounds",
                *SMALL,
                "algorithm.intercept=false",
                f"data.preprocess={mode}",
                f"hydra.run.dir={mode}",
            )
            == 0
        )
        result = result_in(tmp_path / mode)
        kinds[mode] = {bound["name"]: bound["kind"] for bound in result["bounds"]}
        assert {"name", "value", "kind", "target", "vacuous", "assumptions"} <= set(
            result["bounds"][0]
        )
        assert {"name": "bagging_stability", "reason": "the learner is not bagged"} in result[
            "not_applicable"
        ]
    assert [kinds[mode]["second_moment_loo"] for mode in kinds] == ["estimate", "guarantee"]
    assert [kinds[mode]["holdout_kl"] for mode in kinds] == ["guarantee", "guarantee"]
    assert run("study=bounds", *SMALL, "data.stratify=true", "hydra.run.dir=stratified") == 0
    assert result_in(tmp_path / "stratified")["findings"]["best_kind"] is None


@pytest.mark.parametrize(
    "arguments",
    [
        "study=selection study.learners=[svm,tree] study.most_stable=true",
        "study=selection algorithm=tree ensemble=bagging ensemble.n_estimators=3 "
        "study.grid={max_depth:[1,3]} study.criterion=oob",
        "study=bounds ensemble=subagging ensemble.combine=vote",
        "study=bound_curves study.parameter=rows",
        "ensemble=varied ensemble.combine=mixture ensemble.max_features=1",
    ],
)
def test_other_combinations_run(arguments, tmp_path):
    assert run(*SMALL, *arguments.split(), "hydra.run.dir=run") == 0
    assert list(tmp_path.glob("run/*.png"))


def test_an_exported_model_predicts_the_same_without_randstab(tmp_path):
    frame = pd.read_csv(write_table(tmp_path / "t.csv", site=["a", "b"] * 20))
    assert (
        run("study=quantized", "data.path=t.csv", "data.target=outcome", "hydra.run.dir=run") == 0
    )
    model = json.loads((tmp_path / "run/model.json").read_text())
    test = frame.iloc[rs.load("t.csv", target="outcome").split(0.3, 0)[1].keys]
    x = np.column_stack(
        [
            (test[s["column"]] - s["subtract"]) / s["divide_by"]
            if "subtract" in s
            else test[s["column"]] == s["one_if_equal_to"]
            for s in model["x"]
        ]
    )
    predicted = np.array(model["classes"])[
        (x[:, model["columns"]] @ model["weights"] + model["offset"] > 0) * 1
    ]
    assert np.mean(predicted != test["outcome"]) == pytest.approx(
        result_in(tmp_path / "run")["metrics"]["test_error"]["value"]
    )
