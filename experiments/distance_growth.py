"""How fast two coupled networks drift apart, in the manner of Hardt, Recht and Singer (2016)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import torch
from torch import nn

from randstab.adapters.pytorch.module import TorchModule
from randstab.core.checks import check_integer
from randstab.core.result import Chart, Series, Table, points_along, settings_in
from randstab.data.load import load
from randstab.questions.training_curve import training_curve
from randstab.reporting.result import Result
from randstab.runtime.progress import publish, track, unpublished

_USUAL = {"step_size": 0.1, "weight_decay": 0.0, "dropout": 0.0}
_TRIED = {
    "step_size": (0.025, 0.1, 0.4),
    "weight_decay": (0.0, 0.003, 0.03),
    "dropout": (0.0, 0.2, 0.5),
}
_ROWS, _UNITS, _BATCH = 500, 32, 25


def _network(dropout: float, inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, _UNITS), nn.ReLU(), nn.Dropout(dropout)
    return nn.Sequential(*hidden, nn.Linear(_UNITS, outputs))


def _learner(epochs: int, step_size: float, weight_decay: float, dropout: float) -> TorchModule:
    optimizer = partial(torch.optim.SGD, lr=step_size, weight_decay=weight_decay)
    return TorchModule(
        partial(_network, dropout),
        optimizer=optimizer,
        epochs=epochs,
        batch_size=_BATCH,
        loss="log",
    )


def distance_growth(
    *, epochs: int = 40, removals: int = 20, draws: int = 3, seed: int = 0, n_jobs: int = 1
) -> Result:
    """Varies one setting at a time, on 500 digits. A row is removed; the paper replaces it."""
    check_integer("epochs", epochs)
    digits = load("digits")
    train, test = digits.with_features(digits.X / 16).split(len(digits) - _ROWS, seed)
    settings = {
        f"{name}={value:g}": _USUAL | {name: value} for name in _TRIED for value in _TRIED[name]
    }
    tables: dict[tuple[float, ...], pd.DataFrame] = {}
    lines = []
    with track("Settings", len(settings)) as advance:
        for line, setting in settings.items():
            if (key := tuple(setting.values())) not in tables:
                with unpublished():
                    tables[key] = training_curve(
                        _learner(epochs, **setting),
                        train,
                        test,
                        loss="log",
                        removals=removals,
                        draws=draws,
                        seed=seed,
                        n_jobs=n_jobs,
                    ).to_frame()
            lines.append(tables[key].assign(line=line, **setting))
            publish(
                points := partial(
                    points_along, "training", table := pd.concat(lines), "step", "line"
                )
            )
            advance(1)
    last = table[table["step"] == table["step"].max()].set_index("line")
    shown = (*_USUAL, "weight_distance", "hypothesis_stability", "train_error", "test_error")
    distinct = last.drop_duplicates(list(_USUAL)).reset_index(drop=True)
    return Result(
        "distance_growth",
        tuple(
            f"With the {name.replace('_', ' ')} at {_listed(values)}, the distance after {epochs} "
            f"epochs is {_listed([last['weight_distance'][f'{name}={v:g}'] for v in values])}."
            for name, values in _TRIED.items()
        ),
        tables={
            "table": Table("After the last step, in the log loss", distinct, shown),
            "curves": Table("Every point", table.reset_index(drop=True), head=0),
        },
        charts={name: _chart(name, table) for name in _TRIED},
        settings=settings_in(distinct, *_USUAL),
        points=points(),
    )


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def _chart(name: str, table: pd.DataFrame) -> Chart:
    columns = ["step", "weight_distance", "weight_distance_stderr"]
    curves = tuple(
        replace(Series(line, *part[columns].to_numpy().T), style="line")
        for line, part in table[table["line"].str.startswith(name)].groupby("line", sort=False)
    )
    title = f"Distance between coupled weights, by {name.replace('_', ' ')}"
    return Chart(title, "step", "distance", curves, covers=("r", "removed rows"))
