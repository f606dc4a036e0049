"""Measures randstab against refit loops, and its time and memory at scale.

    python scripts/benchmark.py                 everything; some hours
    python scripts/benchmark.py svm ridge       some of it
    python scripts/benchmark.py --sample 20     loops time 20 refits and are scaled up

Each ratio comes from one run, with one thread on each side and compilation excluded. A case
fails if the two sides disagree. Run it on a machine that is doing nothing else.
"""

import argparse
import platform

import torch
from benchmarks import (
    audit_budget,
    gpu,
    intervals,
    kernel_machines,
    loading,
    modules,
    networks,
    other_estimators,
    pipelines,
    pretrained,
    recognised,
    scale,
    timing,
)
from threadpoolctl import threadpool_limits

CASES = {
    name: case
    for module in (
        kernel_machines,
        recognised,
        pipelines,
        networks,
        modules,
        pretrained,
        gpu,
        other_estimators,
        intervals,
        scale,
        loading,
        audit_budget,
    )
    for name, case in module.CASES.items()
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--sample", type=int, help="refits that a loop times; all by default")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case {unknown.pop()!r}; choose from {', '.join(CASES)}")
    print(f"{platform.platform()}, Python {platform.python_version()}, torch {torch.__version__}")
    bench = timing.Bench(options.sample)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in options.cases or CASES:
            print(f"\n{name}: {CASES[name].__doc__}", flush=True)
            CASES[name](bench)


if __name__ == "__main__":
    main()
