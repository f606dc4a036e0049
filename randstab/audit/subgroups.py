"""Is any subgroup served worse?"""

from dataclasses import replace

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt
from randstab.questions import words
from randstab.questions.subgroups import Evidence, Subgroups


def who_is_served_worse(case: Case, found: Measured) -> Verdict | None:
    """It needs no fit of its own."""
    if not case.groupings:
        return None
    evidence = Evidence(found.scores, found.ranking.effects, case.test, found.samples)
    subgroups = Subgroups(evidence, case.groupings, path=found.scores.path)
    verdict, *remarks = subgroups.sentences()
    advice = "Report each subgroup's limits, which say how large a gap could hide."
    if subgroups.served_worse:
        advice = "Report it. Then add rows or predictors for that subgroup, or recalibrate there."
    columns = words.listed([str(one.column) for one in case.groupings])
    method = (
        f"Subgroups by {columns} were each compared with the other rows, by one-sided tests with "
        "Bonferroni's correction."
    )
    return Verdict(verdict, advice, replace(excerpt(subgroups, remarks), warnings=()), method)
