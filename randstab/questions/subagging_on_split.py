"""Does subagging help on this one training set, as judged on test rows?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Point, Series, Table, line_of, points_along, settings_in
from randstab.core.rounding import plain, signed
from randstab.ensembles.bagging import Bagging
from randstab.questions.answer import Answer, about_all
from randstab.questions.on_split import (
    COMPARED,
    curve,
    headline,
    measure_all,
    paired_measure,
    table_line,
)
from randstab.questions.sentences import figure
from randstab.questions.stability import Stability, paired_differences
from randstab.reporting.result import Result

HELPS = "helps"
TRADE_OFF = "trade-off"
CANNOT_TELL = "cannot tell"
NO_HELP = "does not help"
VERDICTS = (HELPS, TRADE_OFF, CANNOT_TELL, NO_HELP)
"""The best first."""
Bags = tuple[float, int]
"""The share of the rows in each bag, and the number of members."""


@dataclass(frozen=True, eq=False, repr=False)
class SubaggingOnSplit(Answer):
    alone: Stability
    bagged: dict[Bags, Stability]
    differences: dict[Bags, dict[str, Estimate]]
    """Subagged less single."""
    verdicts: dict[Bags, str]
    level: float
    """Of each interval, so that all of them together hold at 95%."""
    rescale: bool

    @property
    def verdict(self) -> str:
        return min(self.verdicts.values(), key=VERDICTS.index)

    def ends(self, difference: Estimate) -> tuple[float, float]:
        return difference.interval(self.level) or (difference.value, difference.value)

    @property
    def smallest_visible(self) -> dict[str, float] | None:
        """The least fall in each figure that would have shown, if some setting is undecided."""
        found = [self.differences[key] for key, one in self.verdicts.items() if one == CANNOT_TELL]
        if not found:
            return None
        return {
            name: min(self.ends(one[name])[1] - one[name].value for one in found)
            for name in COMPARED
        }

    @property
    def best(self) -> Bags:
        """The setting of least leave-one-out error, among those with the best gain if any gains."""
        gains = self.verdict in (HELPS, TRADE_OFF)
        settings = (key for key, one in self.verdicts.items() if one == self.verdict or not gains)
        return min(settings, key=lambda key: self.bagged[key].loo_error.value)

    def report(self) -> Result:
        alone, found, differences = self.alone, self.bagged, self.differences
        level, shown = self.level, self.best
        lines = [{"fraction": 1.0, "members": 1, **table_line(alone), "verdict": "single"}]
        for (fraction, size), one in found.items():
            line: dict[str, Any] = {"fraction": fraction, "members": size, **table_line(one)}
            for name, difference in differences[fraction, size].items():
                low, high = difference.interval(level) or (None, None)
                line |= {
                    f"{name}_difference": difference.value,
                    f"{name}_low": low,
                    f"{name}_high": high,
                }
            line["verdict"] = self.verdicts[fraction, size]
            alike = one.member_correlation
            lines.append(line | ({} if alike is None else line_of({"member_correlation": alike})))
        table = pd.DataFrame(lines)
        bagged = table.iloc[1:]
        paired = bagged[["fraction", "members", "verdict"]].assign(
            **{name: [_span(d[name], level) for d in differences.values()] for name in COMPARED},
        )
        ensembles = ["none", *["subagging"] * len(found)]
        return self._result(
            "subagging",
            (*_verdict_sentences(self), _scope_sentence(self)),
            metrics=headline(alone, "single_")
            | headline(found[shown], "subagged_")
            | {f"{name}_difference": value for name, value in differences[shown].items()},
            tables={
                "subagging": Table(
                    "Single against subagged",
                    table,
                    (
                        "fraction",
                        "members",
                        *COMPARED,
                        "loo_error",
                        *table.filter(["member_correlation"]),
                    ),
                ),
                "differences": Table(
                    "Subagged less single: paired intervals, together at 95%",
                    paired[["fraction", "members", *COMPARED, "verdict"]],
                ),
            },
            charts={
                name: Chart(
                    f"Subagging: {label}",
                    "share of the rows in each bag",
                    label,
                    (
                        *(
                            curve(f"{size} members", part, "fraction", name)
                            for size, part in bagged.groupby("members")
                        ),
                        Series.level("single", table[name][0], table[f"{name}_stderr"][0]),
                    ),
                    log_x=True,
                    covers=_covered(found.values(), name),
                )
                for name, label in COMPARED.items()
            },
            histograms={
                f"{side}/output_change": one.influential_rows["output_change"].to_numpy()
                for side, one in [("single", alone), ("subagged", found[shown])]
            },
            findings={
                "verdict": self.verdict,
                "fraction": shown[0],
                "n_estimators": shown[1],
                "rescale": self.rescale,
            },
            settings=settings_in(
                table.assign(ensemble=ensembles), "ensemble", "fraction", "members"
            ),
            points=_points({None: alone} | found),
        )


def subagging_on_split(
    single: RandomizedAlgorithm,
    ensembles: Mapping[Bags, Bagging],
    train: Dataset,
    test: Dataset,
    options: dict[str, Any],
) -> SubaggingOnSplit:
    measure = paired_measure(train, test, options)
    found = measure_all({None: single, **ensembles}, measure, _points)
    alone = found.pop(None)
    # Each setting has two chances to look better, so the 5% is split among all of them.
    level = 1 - 0.05 / (2 * len(found))
    differences = {key: paired_differences(one, alone) for key, one in found.items()}
    verdicts = {
        key: NO_HELP if one.predicts_one_class else _verdict(differences[key], level)
        for key, one in found.items()
    }
    named = {"single": alone} | {name_of(key): one for key, one in found.items()}
    rescale = next(iter(ensembles.values())).rescale
    return SubaggingOnSplit(alone, found, differences, verdicts, level, rescale, **about_all(named))


def _points(found: dict[Bags | None, Stability]) -> tuple[Point, ...]:
    """Curves over the number of members, with the single learner as a level line."""
    bagged = {key: one for key, one in found.items() if key is not None}
    sizes = sorted({1, *(size for _, size in bagged)})
    single = table_line(found[None])
    lines = [{"line": "single", "members": size, **single} for size in sizes]
    lines += [
        {"line": f"subagged on {share:g}", "members": size, **table_line(one)}
        for (share, size), one in bagged.items()
    ]
    return points_along("ensemble_size", pd.DataFrame(lines), "members", "line")


def _verdict(differences: dict[str, Estimate], level: float) -> str:
    """A smaller gap alone does not count: a worse training error gives that too."""
    error_low, error_high = differences["test_error"].interval(level) or (0, 0)
    _, stability_high = differences["hypothesis_stability"].interval(level) or (0, 0)
    if error_high < 0:
        return HELPS
    if stability_high < 0:
        return TRADE_OFF if error_low > 0 else HELPS
    return NO_HELP if error_low > 0 else CANNOT_TELL


def _covered(figures: Iterable[Stability], name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source for one in figures for source in one.metrics()[name].covers))


def _span(difference: Estimate, level: float) -> str:
    interval = difference.interval(level)
    return (
        f"{signed(difference.value)}, no interval"
        if interval is None
        else " to ".join(map(signed, interval))
    )


def name_of(setting: Bags) -> str:
    return f"{setting[1]} members on {100 * setting[0]:.4g}%"


def _verdict_sentences(answer: SubaggingOnSplit) -> tuple[str, str]:
    verdict, alone, level = answer.verdict, answer.alone, answer.level
    bagged, differences = answer.bagged[answer.best], answer.differences[answer.best]
    opening = {
        HELPS: "Subagging helps: a setting is measurably more accurate, or more stable at no "
        "measurable cost in error.",
        TRADE_OFF: "Subagging is a trade-off: it is measurably more stable only where it is "
        "measurably less accurate.",
        NO_HELP: "Subagging does not help: each setting is measurably less accurate, or predicts "
        "one class.",
    }
    if (least := answer.smallest_visible) is not None:
        opening[CANNOT_TELL] = (
            "Cannot tell whether subagging helps: no gain showed; the smallest that would have "
            f"shown is {plain(least['test_error'])} in test error, or "
            f"{plain(least['hypothesis_stability'])} in hypothesis stability."
        )
    changes = [
        f"the {label} from {figure(alone.metrics()[name])} to {figure(bagged.metrics()[name])} "
        f"(difference {_span(differences[name], level)})"
        for name, label in (COMPARED | {"gap": "gap"}).items()
    ]
    among = {HELPS: "settings that help", TRADE_OFF: "trade-offs"}.get(verdict, "settings tried")
    return (
        opening[verdict],
        f"The best of the {among}, by leave-one-out error, is {name_of(answer.best)} of the "
        f"rows. It takes {'; '.join(changes)}.",
    )


def _scope_sentence(answer: SubaggingOnSplit) -> str:
    member = "keeps the penalty per row" if answer.rescale else "has the single learner's settings"
    return f"Each member {member}. The intervals cover the test rows and r, for this training set."
