"""How results print, show in notebooks and plot."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from randstab.core.checks import as_path, check_choice
from randstab.core.errors import ResourceError
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, ResultData
from randstab.reporting.page import body, page, table
from randstab.runtime.files import write_atomically


def _plotted(chart: Chart, ax: Any) -> Any:
    from randstab.reporting.plots import draw

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    draw(chart, ax)
    return ax


@runtime_checkable
class _HasMetrics(Protocol):
    def metrics(self) -> dict[str, Estimate]: ...


class Shown(ABC):
    """A measurement with one table and one chart."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def _chart(self) -> Chart: ...

    def plot(self, ax: Any = None) -> Any:
        """Draws onto a matplotlib Axes, a new one by default, and returns it."""
        return _plotted(self._chart(), ax)

    def to_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Writes the figures and the chart to a folder, as `Result.to_tensorboard` does."""
        self._as_result().to_tensorboard(folder)

    def _as_result(self) -> "Result":
        metrics = self.metrics() if isinstance(self, _HasMetrics) else {}
        charts, name = {"chart": self._chart()}, type(self).__name__.lower()
        return Result(name, (), metrics, charts=charts, warnings=getattr(self, "warnings", ()))

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        sentences = [f"Warning: {text}" for text in getattr(self, "warnings", ())]
        if (path := getattr(self, "path", None)) is not None:
            sentences.insert(0, str(path))
        notes = "".join(f"<p>{escape(text)}</p>" for text in sentences)
        return table(frame.reset_index(drop=frame.index.name is None)) + notes


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultData):
    """What a study found: sentences, figures, tables and charts."""

    def plot(self, chart: str | None = None, ax: Any = None) -> Any:
        """Draws one of `charts`, by default the first, onto a matplotlib Axes and returns it."""
        name = next(iter(self.charts), "") if chart is None else chart
        check_choice("chart", name, self.charts)
        return _plotted(self.charts[name], ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report: one page that opens offline. It is also written to `path`, if given."""
        text = page(self, self._pictures())
        if path is not None:
            write_atomically(Path(path), text)
        return text

    def to_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Writes the curves, figures, charts and summary for `tensorboard --logdir folder`.

        Parameters
        ----------
        folder : str or path
            It names the run. Events that randstab wrote there before are replaced.

        Examples
        --------
        >>> import os, tempfile
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.to_tensorboard(folder)
        ...     print(os.listdir(folder)[0][:19])
        events.out.tfevents
        """
        from randstab.reporting.board import write_events

        try:
            write_events(as_path("folder", folder), self, self._pictures())
        except OSError as error:
            raise ResourceError(
                f"Cannot write to {folder}: {error.strerror or error}. Choose another folder."
            ) from error

    def _pictures(self) -> dict[str, bytes]:
        from randstab.reporting.plots import png

        return {name: png(chart) for name, chart in self.charts.items()}

    def _repr_html_(self) -> str:
        return body(self, self._pictures())
