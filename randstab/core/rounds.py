"""Looking at a forest or a boosted model as it stood after its first trees.

Such a model may lie under any number of steps, bags and stacks, so the count is not handed down
through them: the model asks for it when it predicts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from randstab.core.arrays import Array, Features, Rows
from randstab.core.model import Model, ModelStack, OnePassStack

_ROUNDS: ContextVar[int | None] = ContextVar("rounds", default=None)


def rounds_wanted() -> int | None:
    """None for all."""
    return _ROUNDS.get()


@contextmanager
def _after(rounds: int) -> Iterator[None]:
    token = _ROUNDS.set(rounds)
    try:
        yield
    finally:
        _ROUNDS.reset(token)


class ModelAfter(Model):
    def __init__(self, model: Model, rounds: int) -> None:
        super().__init__(model.coding)
        self.model, self.rounds = model, rounds

    def decision_function(self, X: Features) -> Array:
        with _after(self.rounds):
            return self.model.decision_function(X)


@dataclass(eq=False)
class StackAfter(OnePassStack):
    stack: ModelStack
    rounds: int

    def __post_init__(self) -> None:
        self.coding = self.stack.coding

    def __len__(self) -> int:
        return len(self.stack)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        with _after(self.rounds):
            return self.stack.evaluate(X, own, model_of_row)
