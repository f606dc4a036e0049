"""How much would a model change if one row, or the seed, differed?

randstab treats a learner as a randomized algorithm A(D, r): a function of its training rows D and
of all its randomness r. It refits with one row removed and the same r, or with another r, and
measures how far the model moves. A learner is one of ours, a scikit-learn estimator, a PyTorch
module or a function. `help(rs.name)` explains each name below.

- Start here: `audit` answers the main questions about a table and a learner in one report.
- Data: `load` for a file or a named set, `Dataset` for arrays, `Synthetic` for generated rows.
- Learners: `SVM`, `SVR`, `KernelRidge`, `MLP`, `TorchModule`; `Preprocessed` and `Bagging` go
  around any learner. For your own, see `as_algorithm` and `RandomizedAlgorithm`.
- Stability: `stability`, `sample_stability`, `expected_stability`, `leave_one_out`; for networks,
  `training_curve` and `randomness`.
- Error: `error_bounds`, `promises` and `cross_validate`; `bounds` holds the formulas themselves.
- New rows and conclusions: `predict`, `flipping_rows`, `feature_stability`.
- Choosing among learners: `compare`, `select` and `grid`.
- Reports: each `..._study` returns a `Result`, with sentences, tables and charts.
- Long jobs: `show_progress`, `checkpointed`, `dask_cluster`.

A measured figure is an `Estimate`. Only a `Bound` whose kind is "guarantee" promises anything.

Names are imported on first use, since PyTorch and scikit-learn take seconds to load.

Examples
--------
>>> import randstab as rs
>>> train, test = rs.load("iris").split()  # or rs.load("cohort.csv", target="outcome")
>>> found = rs.stability(rs.SVM(), train, test)
>>> found.removals  # one refit without each training row
105
>>> found.hypothesis.value < 0.01  # how much a removal changes the 0-1 loss on a test row
True
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
