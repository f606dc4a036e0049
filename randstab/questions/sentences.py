"""What the studies' summaries have in common."""

from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.rounding import plain, span
from randstab.measure.removals.figures import StabilityFigures


def figure(estimate: Estimate) -> str:
    if (ends := estimate.interval()) is None:
        return plain(estimate.value, 3)
    # An interval over r alone is narrow, and would be mistaken for the sampling error.
    source = " over r" if estimate.covers == ("r",) else ""
    return f"{plain(estimate.value, 3)} (95%{source}: {span(*ends)})"


def about_dependent_rows(data: Dataset) -> list[str]:
    """What is kept together without the user's having asked."""
    sentences = []
    if data.groups is not None and data.groups.tolist() == data.ids.tolist():
        sentences.append("Rows with the same id are removed and split together.")
    if data.copies:
        copy = "is a copy of another" if data.copies == 1 else "are copies of others"
        sentences.append(
            f"{data.copies:,} of the {len(data):,} rows {copy}; a row is removed and split "
            "together with its copies."
        )
    return sentences


def stability_sentences(
    found: StabilityFigures, unit: str, draws: int, perturbation: str
) -> list[str]:
    verb = "Replacing" if perturbation == "replace" else "Removing"
    seed = found.seed_sensitivity
    is_random = bool(found.on_outputs.seed_sensitivity.value)
    averaged = ", as means over r" if is_random and draws > 1 else ""
    return [
        f"{verb} one {unit} changes the loss by {figure(found.hypothesis)} on a test row, and by "
        f"{figure(found.pointwise)} on the {unit} itself.",
        f"A new seed alone changes it by {figure(seed)}, and the outputs by "
        f"{figure(found.on_outputs.seed_sensitivity)}."
        if is_random
        else f"A new seed changes nothing ({seed.note}).",
        f"The leave-one-out error is {figure(found.loo_error)}, and the test error "
        f"{figure(found.test_error)}{averaged}. These are estimates, not guarantees.",
    ]
