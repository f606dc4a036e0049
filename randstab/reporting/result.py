"""A report as the user holds it: it prints, plots, shows in notebooks and writes itself out."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from randstab.core.checks import as_path, check_choice, check_flag
from randstab.core.errors import ResourceError, describe
from randstab.core.result import ResultData
from randstab.reporting.page import body, page
from randstab.runtime.files import write_atomically, write_csv


@dataclass(frozen=True, eq=False, repr=False)
class Result(ResultData):
    """What a study found: sentences, figures, tables and charts.

    `rs.audit`, each `rs.*_study` and `rs.load_result` return one, and each study's docstring names
    what it holds. It prints as its summary and warnings, and a notebook shows the whole report.
    Each parameter is also an attribute; all but `study` are empty by default.

    Parameters
    ----------
    study : str
        The study's name, such as "stability".
    summary : tuple of str, optional
        What was found, in sentences.
    metrics : dict of str to Estimate, optional
        The measured figures, by name. `to_frame` gives them as a table.
    tables : dict of str to Table, optional
        Each has a `title`, and the whole DataFrame as `frame`.
    charts : dict of str to Chart, optional
        The numbers behind each chart. `plot` draws one by its name.
    histograms : dict of str to array, optional
        Values, such as one for each row, that TensorBoard shows as histograms.
    findings : dict, optional
        Conclusions that a program may read, such as a verdict or a chosen setting.
    bounds : tuple of Bound, optional
        The bounds that were worked out, each with its kind.
    not_applicable : tuple of NotApplicable, optional
        The bounds that did not apply, each with its `name` and the `reason`.
    documents : dict of str to dict, optional
        What a run's folder stores as JSON files of their own, such as an exported model.
    warnings : tuple of str, optional
        What to know before trusting the figures.
    sections : tuple of Section, optional
        How the report groups the summary. Each has a `title`, `sentences`, the names of its charts
        and tables as `parts`, and perhaps `advice` on what to do next.
    data : dict, optional
        Facts about the table, such as its `rows`, `columns` and `sha256`. Like `config` and
        `versions`, it is known only for a run of the command.
    config : dict, optional
        The run's config.
    versions : dict, optional
        The versions of Python and of the main packages.
    settings : tuple of Setting, optional
        If the study tried several settings, each one's `values` and `figures`, for TensorBoard.
    points : tuple of Point, optional
        The `figures` at each `step` along an `axis`, such as training, for TensorBoard's curves.
    models : dict, optional
        Fitted estimators, which a run's folder and `save` store as pickles. `rs.load_result` never
        reads those.

    Examples
    --------
    >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
    >>> print(result)
    Refitted for 105 of 105 training rows.
    ...
    >>> result.metrics["hypothesis_stability"].value < 0.01
    True
    >>> list(result.tables), len(result.tables["influential_rows"].frame)
    (['influential_rows', 'fragile_rows'], 105)
    """

    def plot(self, chart: str | None = None, ax: Any = None) -> Any:
        """Draw one of the charts.

        Parameters
        ----------
        chart : str, optional
            A name in `charts`. By default, the first.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new pyplot figure.

        Returns
        -------
        matplotlib Axes
            The one that was drawn on.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> list(result.charts)
        ['influence', 'influence_and_fit']
        >>> result.plot("influence_and_fit", ax=Figure().subplots()).get_xlabel()
        'held-out margin'
        """
        name = next(iter(self.charts), "") if chart is None else chart
        check_choice("chart", name, self.charts)
        from randstab.reporting.plots import draw

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        draw(self.charts[name], ax)
        return ax

    def to_html(self, path: str | os.PathLike[str] | None = None, *, ids: bool = False) -> str:
        """The report, as one page that opens offline.

        It holds the summary, the warnings, the charts and the figures. Of a long table it may show
        only the first lines; `tables` has them all.

        Parameters
        ----------
        path : str or path, optional
            A file to write the page to as well. One that is there already is replaced.
        ids : bool, default=False
            Whether its tables also show the rows' ids, groups, labels and values. By default a row
            is named by its position alone, so that the page can be passed on.

        Returns
        -------
        str
            The page's HTML.

        Examples
        --------
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> page = result.to_html("report.html")
        >>> page.count("<img") == len(result.charts)
        True
        """
        check_flag("ids", ids)
        text = page(self, self._pictures(), ids)
        if path is not None:
            write_atomically(Path(path), text)
        return text

    def to_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        """Write the curves, figures, charts and summary for `tensorboard --logdir folder`.

        Parameters
        ----------
        folder : str or path
            It names the run, and is made if need be. Events that randstab wrote there before are
            replaced.

        Examples
        --------
        >>> import os
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> result.to_tensorboard("runs/svm")
        >>> os.listdir("runs/svm")
        ['events.out.tfevents...']
        """
        from randstab.reporting.board import write_events

        with _writing_to(folder):
            write_events(as_path("folder", folder), self, self._pictures())

    def save(
        self, folder: str | os.PathLike[str], *, ids: bool = False, overwrite: bool = False
    ) -> None:
        """Write the page, each chart as PNG, SVG and PDF, and each table as CSV.

        A fitted model, if the result has one, goes in as a pickle.

        Parameters
        ----------
        folder : str or path
            It is made if need be.
        ids : bool, default=False
            As in `to_html`. The CSV files always hold the ids.
        overwrite : bool, default=False
            Whether files of those names may be replaced. If not, one that is there is an error.

        Examples
        --------
        >>> import os
        >>> rs.stability_study(rs.SVM(), *rs.load("iris").split()).save("paper")
        >>> sorted(os.listdir("paper"))[:4]
        ['fragile_rows.csv', 'influence.pdf', 'influence.png', 'influence.svg']
        """
        check_flag("ids", ids)
        check_flag("overwrite", overwrite)
        folder, files = as_path("folder", folder), self._files()
        pictures = {name: files[f"{name}.png"] for name in self.charts}
        files["report.html"] = page(self, pictures, ids).encode()
        tables = {f"{name}.csv": table.frame for name, table in self.tables.items()}
        for path in () if overwrite else (folder / name for name in [*files, *tables]):
            if path.exists():
                raise ResourceError(f"{path} exists. Choose another folder, or set overwrite=True.")
        with _writing_to(folder):
            for name, content in files.items():
                write_atomically(folder / name, content)
            for name, frame in tables.items():
                write_csv(folder / name, frame)

    def _files(self) -> dict[str, bytes]:
        """The charts in each format, and the models, by the names of their files."""
        from randstab.reporting.plots import pictures_of

        return {
            f"{name}.{kind}": picture
            for name, chart in self.charts.items()
            for kind, picture in pictures_of(chart).items()
        } | {f"{name}.pkl": _pickled(model) for name, model in self.models.items()}

    def _pictures(self) -> dict[str, bytes]:
        from randstab.reporting.plots import pictures_of

        return {name: pictures_of(chart, ["png"])["png"] for name, chart in self.charts.items()}

    def _repr_html_(self) -> str:
        return body(self, self._pictures())


@contextmanager
def _writing_to(folder: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ResourceError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose another folder."
        ) from error


def _pickled(model: Any) -> bytes:
    try:
        return pickle.dumps(model)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ResourceError(
            f"The model cannot be saved. {describe(error)}. Define its functions and classes at "
            "the top level of a module."
        ) from error
