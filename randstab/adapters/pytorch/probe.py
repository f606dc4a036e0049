"""What a few rows show about a user's module and loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.meaning import SCORES, OutputMeaning, meaning_of
from randstab.adapters.pytorch.user_loss import UserLoss, is_likelihood
from randstab.core.dataset import Dataset
from randstab.core.errors import RandstabError
from randstab.core.randomness import stream


@dataclass(frozen=True, eq=False)
class ModuleProbe:
    """What running a module and its loss on a few rows has shown about them."""

    flat: FlatModule
    """Spoilt by the probe, and so not to be trained."""
    behaviour: FlatModule.Behaviour
    meaning: OutputMeaning
    """Of its outputs in eval(), where it may add a sigmoid or a softmax."""
    training_meaning: OutputMeaning
    loss: str | UserLoss
    outputs: Tensor
    """On those rows."""
    predicts_together: bool

    @classmethod
    def of(
        cls, build: Callable[[Tensor], FlatModule], sample: Tensor, loss: object
    ) -> "ModuleProbe":
        """`build` takes a few rows, as the module will be given them."""
        try:
            flat, outputs = _built(build, sample)
        except RandstabError:
            raise
        except Exception:
            if not torch.equal(sample, sample.round()):
                raise
            try:  # whole numbers may be tokens, for an embedding
                flat, outputs = _built(build, sample := sample.long())
            except Exception as error:
                raise (error.__context__ or error) from None
        behaviour = flat.behaviour(sample)
        together = flat.predicts_together(sample)
        meaning, in_training = _meanings(flat, torch.cat([sample, sample]), is_likelihood(loss))
        if isinstance(loss, str):
            return cls(flat, behaviour, meaning, in_training, loss, outputs, together)
        with torch.enable_grad():
            user_loss = UserLoss.tried(loss, flat.coding, in_training, outputs)
        if meaning.scale == in_training.scale:  # the loss may have shown what they mean
            meaning = user_loss.meaning
        return cls(flat, behaviour, meaning, user_loss.meaning, user_loss, outputs, together)

    @property
    def obstacle(self) -> str:
        """Why the models cannot train together, if they cannot."""
        if not self.behaviour.stackable:
            return "the module keeps state, draws, or mixes its rows"
        if isinstance(self.loss, UserLoss) and not self.loss.maps(self.outputs):
            return "the loss cannot run under vmap"
        return ""

    def seed_of_noise(self, seed: int) -> int:
        """Dropout's stream serves whatever else the module draws, too."""
        draws = self.behaviour.dropout or self.behaviour.other_randomness
        return stream(seed, "dropout") if draws else int(seed)

    def goals(self, data: Dataset) -> Tensor:
        if isinstance(self.loss, UserLoss):
            return self.loss.goals(data.targets, self.outputs)
        return torch.tensor(data.coding.columns(data.targets)).to(self.outputs)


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
