"""Which rows are responsible?"""

from randstab.core.errors import listing
from randstab.measure.stability import Stability
from randstab.reporting.shown import Result
from randstab.studies.audit.case import Case, excerpt
from randstab.studies.sentences import figure
from randstab.studies.stability import stability_result


def which_rows(case: Case, found: Stability) -> Result:
    if found.influential_rows["output_change"].any():
        sentences = [_influential(case, found), _fragile(case, found), _agreement(found)]
    else:
        sentences = [f"None of the {found.removals} removals changed any test output."]
    parts = ("influential_rows", "fragile_rows", "influence_and_fit")
    return excerpt(stability_result(found, case.train), sentences, *parts)


def _influential(case: Case, found: Stability) -> str:
    names, change = found.influential_rows.iloc[:3, 0], found.influential_rows["output_change"]
    return (
        f"The most influential training {case.train.unit_name}s{found._among} are "
        f"{listing(names)}; the first moves the test outputs by {change.iloc[0]:.3g}, against "
        f"a mean of {change.mean():.3g}."
    )


def _fragile(case: Case, found: Stability) -> str:
    top = found.fragile_rows.iloc[:3]
    if case.train.classes is not None and top["flip_rate"].any():
        first = f"flips in {top['flip_rate'].iloc[0]:.1%} of the refits"
    else:
        first = f"moves by {top['output_change'].iloc[0]:.3g} on average"
    return f"The most fragile test rows are {listing(top['id'])}; the first {first}."


def _agreement(found: Stability) -> str:
    if found.on_outputs.seed_sensitivity.value == 0:
        return "The ranking does not depend on the seed."
    if (agreement := found.rank_agreement) is None:
        return "With one draw of r, the ranking's agreement across seeds is unknown."
    caution = " That is weak: do not rely on single rows." if agreement.value < 0.5 else ""
    return f"Two seeds' rankings agree with a rank correlation of {figure(agreement)}.{caution}"
