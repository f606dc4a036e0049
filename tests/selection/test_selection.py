import numpy as np
import pytest
from samples import Mean, fold_of_rows, sample
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.questions.select import selection_study
from randstab.selection.criteria import CRITERIA
from randstab.selection.ranking import on_front, tied_with, win_rates

TRAIN, TEST = sample(rows=60), sample(seed=1)


@pytest.mark.parametrize(
    ("criterion", "cv"),
    [("loo", LeaveOneOut()), ("kfold", PredefinedSplit(fold_of_rows(TRAIN, 5)))],
)
def test_scores_equal_scikit_learns(criterion, cv):
    choice = rs.select(
        {(C, "rbf"): rs.SVM(C, gamma=0.5) for C in (0.01, 1, 100)}, TRAIN, criterion=criterion
    )
    expected = [
        1 - cross_val_score(SVC(C=C, gamma=0.5, tol=1e-9), TRAIN.X, TRAIN.y, cv=cv).mean()
        for C in (0.01, 1, 100)
    ]
    assert list(choice.table["score"]) == pytest.approx(expected)
    assert choice.best == choice.table.index[np.argmin(expected)]
    assert list(choice.table["constant"]) == [True, False, False]
    assert choice.table["win_rate"].sum() == pytest.approx(1)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_prefers_a_sound_machine_to_a_memoriser(criterion):
    data = rs.Synthetic("two_gaussians", noise=0.5)(300, 0)
    candidates = {
        "memoriser": rs.SVM(10, gamma=3000.0, intercept=False),
        "sound": rs.SVM(0.3, gamma=0.2, intercept=False),
    }
    if criterion == "oob":
        candidates = {key: rs.Bagging(one, 5) for key, one in candidates.items()}
    choice = rs.select(candidates, data, criterion=criterion, resamples=10, removals=2)
    assert list(choice.table["failure"]) == ["", ""]
    # To STAB a memoriser looks stable: a removal hardly changes it on any other row.
    assert choice.best == ("memoriser" if criterion == "stab" else "sound")
    assert choice.table["score"].min() == choice.table["score"][choice.best]


@pytest.mark.parametrize("bound", ["pac_bayes", "holdout_kl"])
def test_structural_risk_minimisation_splits_delta(bound):
    candidates = rs.grid(rs.SVM(intercept=False), C=[0.1, 1, 10, 100])
    choice = rs.select(candidates, TRAIN, criterion="srm", bound=bound, delta=0.2)
    held = choice.selection.draw(TRAIN, 0).order.ranks_of(TRAIN) < 18
    parts = (TRAIN, TEST) if bound == "pac_bayes" else (TRAIN.take(~held), TRAIN.take(held))
    expected = [
        rs.error_bounds(one, *parts, methods=[bound], delta=0.05)[bound].value
        for one in candidates.values()
    ]
    assert list(choice.table["score"]) == pytest.approx(expected)


def test_a_failed_or_nan_candidate_never_wins():
    broken = {
        "nan": lambda X, y, rng: lambda X: np.full(len(X), np.nan),
        "raises": SVC(C=-1),
        "cannot draw": rs.Bagging(rs.SVM(), max_samples=999, bootstrap=False),
    }
    choice = rs.select(broken | {"poor": rs.SVM(1e-6)}, TRAIN)
    assert (choice.best, choice.tied) == ("poor", ["poor"])
    assert list(choice.table["failure"] != "") == [True, True, True, False]
    with pytest.raises(rs.FitError, match="No candidate"):
        rs.select(broken, TRAIN)


def test_the_winners_error_is_honest_on_noise():
    def guesser(salt):
        return lambda X, y, rng: lambda rows: np.sin(1e4 * rows[:, 0] + salt * rows[:, 1] * 1e3)

    data, other = sample(rows=100), sample(rows=400, seed=1)
    candidates = {salt: guesser(salt) for salt in range(40)}
    nested, tested = (rs.select(candidates, data, test=test, removals=1) for test in (None, other))
    assert nested.best == tested.best
    assert nested.table["score"].min() < 0.42 < min(nested.error.value, tested.error.value)


def test_ties_wins_and_the_front_by_hand():
    noise = np.resize([0.0, 1.0], 100)
    parts = np.array([noise, np.roll(noise, 1) + 0.01, noise + 0.01, noise * np.nan, noise])
    assert list(tied_with(parts, 0)) == [True, True, False, False, True]
    rates = win_rates(parts, 0)
    assert (rates[0], rates[2], rates[3]) == (rates[4], 0, 0)
    assert list(on_front(np.array([1, 2, 3, 2, np.nan]), np.array([3, 1, 2, 1, 0]))) == [
        1,
        1,
        0,
        1,
        0,
    ]


def test_the_most_stable_of_the_tied_is_never_a_constant():
    data = rs.Synthetic("two_gaussians", noise=3.0)(60, 0)
    candidates = {
        "constant": rs.SVM(1e-6),
        "tree": DecisionTreeClassifier(),
        "1-NN": KNeighborsClassifier(1),
        "svm": rs.SVM(kernel="linear"),
    }
    choice = rs.select(candidates, data, most_stable=True, repeats=4)
    useful = choice.table[choice.table["tied"] & ~choice.table["constant"]]
    assert len(useful) > 1
    assert choice.best == useful["hypothesis_stability"].idxmin() == choice.model.key
    assert choice.table["repeat_rate"].sum() == 1


def test_selection_keeps_its_folds_when_a_row_goes_and_groups_whole():
    grouped = sample(rows=40, groups=np.arange(40) // 4)
    deal = rs.Selection({"a": rs.SVM()}).draw(grouped, 0).order
    ranks = deal.ranks_of(grouped)
    assert (ranks.reshape(10, 4) == ranks[::4, None]).all()
    assert list(deal.ranks_of(grouped.without(range(4)))) == list(ranks[4:])
    assert list(deal.ranks_of(grouped.take([5, 5, 9]))) == list(ranks[[5, 5, 9]])


def test_tuning_adds_instability():
    candidates = rs.grid(rs.SVM(), gamma=[0.03, 0.1, 0.3, 1, 3])
    tuned = rs.stability(rs.Selection(candidates), TRAIN, TEST, draws=3, removals=20)
    assert tuned.on_outputs.seed_sensitivity.value > 0
    assert tuned.noise_floor is None
    assert rs.select({"mean": Mean()}, sample("regression")).table["constant"].all()


def test_stab_is_onetos_bound_and_takes_a_clipped_loss():
    data, svr = sample("regression"), rs.SVR()
    score = rs.select({"a": svr}, data, criterion="stab", loss_bound=4.0).table["score"]["a"]
    assert score == pytest.approx(
        rs.error_bounds(svr, data, data, methods="oneto", loss_bound=4.0)["oneto"].value
    )


def test_the_local_rademacher_score_grows_with_what_a_class_can_fit():
    data = rs.Synthetic("two_gaussians", noise=0.3)(300, 0)
    trees = rs.grid(DecisionTreeClassifier(), max_depth=[1, None])
    scores = rs.select(trees, data, criterion="local_rademacher").table["score"]
    floor = 3 * np.sqrt(np.log(20) / 600)
    assert floor <= scores.iloc[0] < floor + 0.05 < scores.iloc[1]


def test_a_score_stands_when_only_the_stability_lacks_rows():
    """A fold trains on 48 rows, and the stability on 42."""
    candidates = {"wide": KNeighborsClassifier(45), "narrow": KNeighborsClassifier(3)}
    result = selection_study(candidates, TRAIN, TEST)
    wide = result.tables["candidates"].frame.set_index("candidate").loc["wide"]
    folds = PredefinedSplit(fold_of_rows(TRAIN, 5))
    accuracy = cross_val_score(candidates["wide"], TRAIN.X, TRAIN.y, cv=folds).mean()
    assert wide["score"] == pytest.approx(1 - accuracy)
    assert np.isnan(wide["hypothesis_stability"])
    assert any(text.startswith("The stability of wide could not") for text in result.warnings)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 3])
@pytest.mark.parametrize(
    "learner",
    [RandomForestClassifier(3), rs.Bagging(rs.SVM(), 2, max_samples=9), rs.Calibrated(rs.SVM())],
)
def test_selection_by_folds_agrees_with_cross_validation(learner, groups):
    data, options = sample(rows=60, groups=groups), {"folds": 4, "seed": 3, "loss": "hinge"}
    score = rs.select({"only": learner}, data, removals=1, **options).table["score"].iloc[0]
    assert score == pytest.approx(rs.cross_validate(learner, data, **options).error.value)
