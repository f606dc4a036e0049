"""What the studies' summaries have in common."""

from dataclasses import replace

from randstab.core.algorithm import RefitPath
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.rounding import plain, span
from randstab.reporting.shown import Result


def figure(estimate: Estimate) -> str:
    if (ends := estimate.interval()) is None:
        return plain(estimate.value, 3)
    # An interval over r alone is narrow, and would be mistaken for the sampling error.
    source = " over r" if estimate.covers == ("r",) else ""
    return f"{plain(estimate.value, 3)} (95%{source}: {span(*ends)})"


def with_path(result: Result, *paths: RefitPath | None) -> Result:
    """Ends the summary with how the refits were made: the first loop, if there was one."""
    known = [path for path in paths if path is not None]
    shown = next((path for path in known if not path.fast), known[0])
    return replace(result, summary=(*result.summary, str(shown)))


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
