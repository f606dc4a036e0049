"""What a few rows show about a user's module and loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.meaning import SCORES, OutputMeaning, meaning_of
from randstab.adapters.pytorch.recipe import OwnStep, has_recipe, seems_a_likelihood
from randstab.adapters.pytorch.user_loss import UserLoss, is_likelihood
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError, RandstabError
from randstab.core.randomness import stream

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class ModuleProbe:
    """What running a module and its loss on a few rows has shown about them."""

    flat: FlatModule
    """Spoilt by the probe, and so not to be trained."""
    behaviour: FlatModule.Behaviour
    meaning: OutputMeaning
    """Of its outputs in eval(), where it may add a sigmoid or a softmax."""
    training_meaning: OutputMeaning
    loss: str | UserLoss | OwnStep
    outputs: Tensor
    """On those rows."""
    predicts_together: bool
    sample: Tensor

    @classmethod
    def of(
        cls, build: Callable[[Tensor], FlatModule], sample: Tensor, loss: object
    ) -> "ModuleProbe":
        """`build` takes a few rows, as the module will be given them."""
        (flat, outputs), sample = as_it_takes(partial(_built, build), sample)
        doubled, own = torch.cat([sample, sample]), flat.module.module
        behaviour, together = flat.behaviour(sample), flat.predicts_together(sample)
        logits = is_likelihood(loss)
        if has_recipe(own):
            logits = flat.coding.classes is not None and seems_a_likelihood(own)
        meaning, in_training = _meanings(flat, doubled, logits)
        if has_recipe(own):
            with torch.enable_grad():
                loss = OwnStep.tried(flat, doubled, logits)
            _require_a_boundary(flat, loss, meaning, outputs)
            behaviour = flat.behaviour(sample, loss)
        if isinstance(loss, str | OwnStep):
            return cls(flat, behaviour, meaning, in_training, loss, outputs, together, sample)
        with torch.enable_grad():
            user_loss = UserLoss.tried(loss, flat.coding, in_training, outputs)
        if meaning.scale == in_training.scale:  # the loss may have shown what they mean
            meaning = user_loss.meaning
        return cls(
            flat, behaviour, meaning, user_loss.meaning, user_loss, outputs, together, sample
        )

    @property
    def obstacle(self) -> str:
        """Why the models cannot train together, if they cannot."""
        if not self.behaviour.stackable:
            return "the module keeps state, draws, mixes its rows, or alters its gradient"
        if isinstance(self.loss, UserLoss) and not self.loss.repeats(self.outputs):
            return "the loss keeps state, or draws"
        return ""

    @property
    def is_traceable(self) -> bool:
        """Whether one row at one step shows all that the module does."""
        behaviour = self.behaviour
        return behaviour.stackable and not (
            behaviour.counts_calls or isinstance(self.loss, OwnStep)
        )

    @property
    def entries_a_row(self) -> int:
        return self.sample[0].numel() + self.behaviour.activations

    def seed_of_noise(self, seed: int) -> int:
        """Dropout's stream serves whatever else the module draws, too."""
        draws = self.behaviour.dropout or self.behaviour.other_randomness
        return stream(seed, "dropout") if draws else int(seed)

    def goals(self, data: Dataset) -> Tensor:
        if not isinstance(self.loss, str):
            return self.loss.goals(data.targets, self.outputs)
        return torch.tensor(data.coding.columns(data.targets)).to(self.outputs)


def as_it_takes(attempt: Callable[[Tensor], Found], sample: Tensor) -> tuple[Found, Tensor]:
    """Whole numbers may be tokens, for an embedding."""
    try:
        return attempt(sample), sample
    except RandstabError:
        raise
    except Exception:
        if not torch.equal(sample, sample.round()):
            raise
        try:
            return attempt(sample.long()), sample.long()
        except Exception as error:
            raise (error.__context__ or error) from None


def _require_a_boundary(
    flat: FlatModule, step: OwnStep, meaning: OutputMeaning, outputs: Tensor
) -> None:
    is_score = flat.coding.binary and outputs.shape[1] == 1 and meaning == OutputMeaning()
    if is_score and step.goals(np.array([-1.0]), outputs).item() >= 0:
        raise ParameterError(
            "The module has one output, and its training_step is no cross-entropy, so where the "
            "classes part cannot be told. End forward in a sigmoid, or give it two outputs."
        )


def _meanings(flat: FlatModule, sample: Tensor, logits: bool) -> list[OutputMeaning]:
    """In eval(), and in training."""
    if flat.coding.classes is None:
        return [OutputMeaning(SCORES, logits)] * 2
    with torch.no_grad():
        flat.module.eval()
        in_eval = meaning_of(partial(flat, X=sample), flat.weights(), logits)
        flat.train()
        for part in flat.module.modules():
            # PyTorch's own dropout and norm layers hide an ending, and never are one.
            part.training &= not type(part).__module__.startswith("torch.nn.")
        return [in_eval, meaning_of(partial(flat, X=sample), flat.weights(), logits)]


def _built(build: Callable[[Tensor], FlatModule], sample: Tensor) -> tuple[FlatModule, Tensor]:
    flat = build(sample[:2])
    flat.module.eval()
    with torch.no_grad():
        return flat, flat(flat.weights(), torch.cat([sample, sample]))
