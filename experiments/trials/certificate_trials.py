"""A false form of each certificate, which the coverage experiment must catch."""

from dataclasses import replace

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from experiments.trials.formula_trials import CONTROL, Outcomes
from experiments.trials.known_risk import NoisySign
from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.core.bound import Bound
from randstab.core.model import Model
from randstab.ensembles.bagging import Bagging
from randstab.ensembles.pick_to_learn import PickToLearn
from randstab.learners.kernel.svm import SVM

_NOISY, _ROWS = NoisySign(0.0, 0.25), 200


def _control(bound: Bound, name: str) -> Bound:
    return replace(bound, name=name, kind=CONTROL)


def _risk(model: Model) -> float:
    decided = model.predict(_NOISY.grid)
    return _NOISY.mean(lambda y: decided != y)


def false_certificates(rng: np.random.Generator, delta: float) -> Outcomes:
    data, seed = _NOISY.sample(_ROWS, rng), int(rng.integers(2**31))

    overfitted = SVM(C=1e3, gamma=3e4).fit(data)
    errors = int((overfitted.predict(data.X) != data.y).sum())
    yield (
        _control(bounds.support(errors, _ROWS, delta), "support_of_the_errors_alone"),
        _risk(overfitted),
    )

    stopped = PickToLearn(SVM(gamma=2.0), 100, max_picks=3).fit(data, seed)
    bound = bounds.support(len(stopped.rows) - 100, _ROWS - 100, delta)
    yield _control(bound, "picks_without_the_rows_still_wrong"), _risk(stopped)

    bagged = Bagging(SVM(kernel="linear"), 20, max_samples=0.5, bootstrap=False).fit(data, seed)
    wrong = np.sign(bagged.members.decision_function(data.X)) != data.y
    error = float(
        np.mean([np.delete(own, bag).mean() for own, bag in zip(wrong, bagged.bags, strict=True)])
    )
    bound = bounds.out_of_bag_mean(error, 20 * _ROWS // 2, delta)
    decided = np.sign(bagged.members.decision_function(_NOISY.grid))
    yield (
        _control(bound, "out_of_bag_with_independent_members"),
        _NOISY.mean(lambda y: decided != y),
    )

    nearest = as_algorithm(KNeighborsClassifier(1)).fit(data, 0)
    slack = bounds.nearest_neighbors_sharp(0.0, _ROWS, 1, delta)
    yield _control(slack, "nearest_neighbors_from_the_training_error"), _risk(nearest)

    # On clean rows the sign of x is a surrogate that needs no pick. The model knows only its rows.
    certified = bounds.support(0, _ROWS, delta / 2).value
    known = NoisySign(0.0, 0.0).sample(_ROWS, rng)
    memoriser = SVM(C=1e3, gamma=1e9).fit(known)
    apart = bounds.holdout_clopper_pearson(
        int((memoriser.predict(known.X) != known.y).sum()), _ROWS, delta / 2
    ).value
    risk = float(np.mean(memoriser.predict(_NOISY.grid) != np.sign(_NOISY.grid[:, 0])))
    yield (
        Bound("surrogate_on_the_training_rows", certified + apart, CONTROL, delta=delta, limit=1),
        risk,
    )
