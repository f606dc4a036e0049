"""What a module's outputs mean."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from randstab.core.coding import Coding

SCORES, PROBABILITIES, LOG_PROBABILITIES = "scores", "probabilities", "log probabilities"
_TRIALS = 6


@dataclass(frozen=True)
class OutputMeaning:
    scale: str = SCORES
    """Of the module's own outputs."""
    logits: bool = False
    """Whether it is trained for its likelihood, and so gives probabilities."""
    exclusive: bool = False
    """Whether its probabilities sum to one, as a softmax's do and several sigmoids' do not."""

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

    def converted(self, outputs: Tensor, other: "OutputMeaning") -> Tensor:
        """These outputs on the other's scale, for a module whose ending depends on its mode."""
        if self.scale == other.scale:
            return outputs
        if self.scale != SCORES:
            logs = _log(outputs) if self.scale == PROBABILITIES else outputs
            outputs = logs if self.exclusive else logs - _log(-logs.expm1())
        if other.scale == SCORES:
            return outputs
        logs = outputs.log_softmax(-1) if other.exclusive else functional.logsigmoid(outputs)
        return logs.exp() if other.scale == PROBABILITIES else logs


def _log(chances: Tensor) -> Tensor:
    return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()


def meaning_of(
    outputs_with: Callable[[Tensor], Tensor], weights: Tensor, logits: bool
) -> OutputMeaning:
    """What the outputs mean, found from random weights: a softmax may be written in any way."""
    rng = torch.Generator().manual_seed(0)
    noises = [torch.randn(len(weights), generator=rng).to(weights) for _ in range(_TRIALS)]
    seen = [outputs_with(size * noise) for noise in noises for size in (3, -3, 0.3)]
    outputs = torch.cat(seen)
    outputs = outputs[~outputs.isnan().any(1)]
    if len(outputs.unique()) < 2:
        return OutputMeaning(SCORES, logits)
    several = outputs.shape[1] > 1
    if ((outputs >= 0) & (outputs <= 1 + 1e-6)).all():
        return OutputMeaning(PROBABILITIES, logits, bool((outputs.sum(1) - 1).abs().max() < 1e-2))
    sums_to_one = not several or outputs.logsumexp(1).abs().max() < 1e-2
    is_log = (outputs <= 1e-4).all() and sums_to_one
    return (
        OutputMeaning(LOG_PROBABILITIES, logits, several)
        if is_log
        else OutputMeaning(SCORES, logits)
    )
