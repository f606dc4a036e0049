"""What a module's outputs mean."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from randstab.core.coding import Coding

SCORES, PROBABILITIES, LOG_PROBABILITIES = "scores", "probabilities", "log probabilities"
_TRIALS = 6


@dataclass(frozen=True)
class Reading:
    scale: str = SCORES
    """Of the module's own outputs."""
    logits: bool = False
    """Whether it is trained for its likelihood, and so gives probabilities."""

    def raw(self, outputs: Tensor, coding: Coding) -> Tensor:
        """(..., rows, coding's outputs): logits, or else scores that aim at -1 and +1."""
        paired = outputs.shape[-1] == 2 and coding.binary
        if self.scale == PROBABILITIES or (self.scale == LOG_PROBABILITIES and not paired):
            chances = outputs if self.scale == PROBABILITIES else outputs.exp()
            if not self.logits:
                outputs = chances if paired else 2 * chances - 1
            else:
                logs = _log(chances) if self.scale == PROBABILITIES else outputs
                outputs = logs - _log(1 - chances) if outputs.shape[-1] == 1 else logs
        return outputs[..., 1:] - outputs[..., :1] if paired else outputs


def _log(chances: Tensor) -> Tensor:
    return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()


def scale_of(outputs_with: Callable[[Tensor], Tensor], weights: Tensor) -> str:
    """Found by trying wild weights, so it does not matter how a sigmoid or softmax is written."""
    rng = torch.Generator().manual_seed(0)
    noises = [torch.randn(len(weights), generator=rng).to(weights) for _ in range(_TRIALS)]
    seen = [outputs_with(size * noise) for noise in noises for size in (3, -3, 0.3)]
    outputs = torch.cat(seen)
    outputs = outputs[~outputs.isnan().any(1)]
    if len(outputs.unique()) < 2:
        return SCORES
    if ((outputs >= 0) & (outputs <= 1 + 1e-6)).all():
        return PROBABILITIES
    several = outputs.shape[1] > 1
    sums_to_one = not several or outputs.logsumexp(1).abs().max() < 1e-2
    return LOG_PROBABILITIES if (outputs <= 1e-4).all() and sums_to_one else SCORES
