"""The leave-one-out error, from all the removals or from a sample of them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from randstab.core.arrays import Array
from randstab.core.errors import FitError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.measure.cross_validation import make_folds, over_folds
from randstab.measure.removals.changes import Changes
from randstab.measure.uncertainty import SHARE, Terms
from randstab.refit.designs import Samples
from randstab.refit.resources import Resources
from randstab.runtime.checkpoints import unrecorded

_FOLDS = 5


def on_training_rows(changes: Changes, by_removal: Array, terms: Terms) -> Estimate:
    exact = changes.complete and changes.replacements is None and len(changes.on_test) == 1
    return changes.means(terms, None, by_removal).estimate("exact for these rows" if exact else "")


def loo_error(changes: Changes, resources: Resources, loss: Loss | None = None) -> Estimate:
    """A sample gives the difference estimator (Cochran 1977): the mean of a cheap loss that every
    row has, plus the sample's mean excess over it. A row that is badly fitted then counts even if
    the sample misses it.
    """
    loss = loss or changes.loss
    held_out = changes.held_out_losses(loss)
    cheap = held_out if changes.complete else _cheap_losses(changes, loss, resources)
    terms = Terms.of(loss, np.r_[held_out.ravel(), cheap.ravel()])
    lowest = -np.inf if min(held_out.min(), cheap.min()) < 0 else 0.0
    if changes.complete:
        return on_training_rows(changes, held_out, replace(terms, least=lowest))
    excess = held_out - cheap[:, changes.units]
    if terms != SHARE and excess.any():
        # A row that was missed is taken to exceed its cheap loss in the sample's proportion.
        rate = np.abs(excess).sum() / max(np.abs(held_out).sum(), np.abs(excess).sum())
        terms = replace(terms, size=max(np.abs(excess).max(), rate * terms.size))
    baseline = cheap.mean(1, keepdims=True)
    # The baseline's variance over r counts; its size says nothing of what the sample missed.
    centred = excess + baseline - baseline.mean()
    found = changes.means(terms.signed, None, centred).estimate()
    value = float(np.clip(found.value + baseline.mean(), lowest, terms.most))
    limits = found.limits and replace(found.limits, least=lowest, symmetric=True)
    return replace(found, value=value, limits=limits)


def _cheap_losses(changes: Changes, loss: Loss, resources: Resources) -> Array:
    """(draws or 1, units). The training losses, unless they may be far below the held-out ones."""
    train, trained = changes.train, changes.train_losses(loss)
    interpolates = trained.mean() <= 0.01 * (loss.bound or 0)
    if (loss.bound is None or interpolates) and len(train.units) >= 2 * _FOLDS:
        seed = changes.plan.seed
        folds = Samples.of_folds(train, make_folds(train, _FOLDS, seed=seed), seed)
        with unrecorded(), suppress(FitError):  # a learner may need more rows than a fold leaves
            return over_folds(changes.algorithm, train, loss, folds, resources).losses[None]
    return trained
