"""How stable is it?"""

from randstab.measure.stability import Stability
from randstab.reporting.shown import Result
from randstab.studies.audit.case import FEWEST_REMOVALS, Case, excerpt
from randstab.studies.stability import stability_result, stability_sentences


def measure_stability(case: Case, draws: int) -> Stability:
    """Draws are given up, down to two, before rows are."""
    budget, algorithm = case.budget, case.encoded[0]

    def affordable(draws: int) -> int:
        return budget.afford(0.45, draws * budget.fit, draws * budget.refit, case.units)

    draws = 1 if algorithm.deterministic else draws
    while draws > 2 and affordable(draws) < case.units:
        draws -= 1
    found = case.stability(algorithm, draws, max(FEWEST_REMOVALS, affordable(draws)))
    budget.spend(draws * budget.fit + found.draws * found.removals * budget.refit)
    return found


def how_stable(case: Case, found: Stability) -> Result:
    sentences = stability_sentences(found, case.train)
    return excerpt(stability_result(found, case.train), sentences, "influence")
