"""Weights for an ensemble's members, constant or depending on the row."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax

from randstab.adapters.preprocessor import Preprocessor
from randstab.core.arrays import Array, Features
from randstab.core.coding import Coding

_GATE_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class Gate:
    """Member t's weight on a row is softmax(offsets + standardised row @ slopes)[t]."""

    coding: Coding
    offsets: Array
    slopes: Array | None = None
    standardise: Preprocessor | None = None
    vote: bool = False

    def weights(self, X: Features) -> Array:
        """(members, rows)."""
        scores = np.tile(self.offsets, (X.shape[0], 1))
        if self.standardise is not None:
            scores += self.standardise(X) @ self.slopes
        return softmax(scores, axis=1).T

    def __call__(self, outputs: Array, X: Features) -> Array:
        outputs = self.coding.votes(outputs) if self.vote else outputs
        if self.slopes is None and np.ptp(self.offsets) == 0:
            return outputs.sum(0) / len(outputs)  # so that a tied vote is exactly 0
        return np.einsum(
            "t...nk,tn->...nk" if self.coding.multiclass else "t...n,tn->...n",
            outputs,
            self.weights(X),
        )


def adaptive_gate(coding: Coding, outputs: Array, goals: Array) -> Gate:
    """The weights on the simplex with the least squared error; both arrays end in (rows, outputs).

    Least squares on the misfits, with one more equation that pulls the sum towards 1, gives
    exactly a multiple of them.
    """
    misfits = (outputs - goals).reshape(len(outputs), -1).T
    misfits = misfits / (np.linalg.norm(misfits) or 1.0)
    system = np.vstack([misfits, 1e-6 * np.eye(len(outputs)), np.ones(len(outputs))])
    weights, _ = nnls(system, np.eye(1, len(system), len(system) - 1)[0])
    with np.errstate(divide="ignore"):
        return Gate(coding, np.maximum(np.log(weights / weights.sum()), -700))


def mixture_gate(coding: Coding, outputs: Array, goals: Array, X: Features) -> Gate:
    """A linear softmax gate with the least penalised squared error, from equal weights."""
    standardise = Preprocessor.of(X)
    inputs = np.column_stack([np.ones(len(goals)), standardise(X)])
    spread = ((outputs - goals) ** 2).mean() or 1.0

    def objective(flat: Array) -> tuple[float, Array]:
        weights = softmax(inputs @ flat.reshape(-1, len(outputs)), axis=1)
        mixed = np.einsum("nt,tnk->nk", weights, outputs)
        pull = np.einsum("nk,tnk->nt", mixed - goals, outputs - mixed) * weights / spread
        loss = ((mixed - goals) ** 2).sum() / spread + _GATE_PENALTY * flat @ flat
        return loss / 2, (inputs.T @ pull).ravel() + _GATE_PENALTY * flat

    start = np.zeros(inputs.shape[1] * len(outputs))
    best = minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-15, "gtol": 1e-9}
    )
    matrix = best.x.reshape(-1, len(outputs))
    return Gate(coding, matrix[0], matrix[1:], standardise)
