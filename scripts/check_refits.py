"""Fast refits against scikit-learn's own, more widely than the test suite has time for.

By default: every leave-one-out model on split 1 of the IDA sets, with the largest difference on
the test rows and the largest violation of the optimality conditions. It takes about ten minutes.
"""

import argparse
import sys
from pathlib import Path

from randstab.data.ida import IDA_SETS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from hostile import compare, hostile_case
from references import compare_on_ida


def check_ida(names: list[str]) -> None:
    for name in names:
        for machine, difference, violation in compare_on_ida(name):
            optimality = "" if violation is None else f", violation {violation:.0e}"
            print(f"{name:18}{machine:12}difference {difference:.0e}{optimality}", flush=True)


def count_hostile_failures(problems: int) -> int:
    fast = failures = 0
    for case in map(hostile_case, range(problems)):
        is_fast, distances = compare(case)
        fast += is_fast
        if not distances.max() <= 1:
            failures += 1
            print(f"{case.words}: {distances.max():.3g} times as far as allowed", flush=True)
    print(f"Of {problems} problems, {fast} took a fast path and {failures} differ from the loop.")
    return failures


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(IDA_SETS), help="which IDA sets")
parser.add_argument("--hostile", type=int, help="check this many hostile problems instead")
arguments = parser.parse_args()
if arguments.hostile:
    sys.exit(count_hostile_failures(arguments.hostile) > 0)
check_ida(arguments.names)
