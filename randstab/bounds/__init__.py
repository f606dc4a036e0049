"""The formulas behind `rs.error_bounds`: numbers in, an `rs.Bound` out.

Take them when you have the numbers already. They fit nothing and see no rows, so they cannot check
what they assume. For a learner and a table, `rs.error_bounds` finds the numbers, picks the formulas
that apply, and lowers the kind of those whose assumptions are in doubt.

The *risk* is a model's expected loss on a new row, and an *error* is its mean loss on given rows.
There are m training rows, and losses lie from 0 to B. A guarantee fails with a chance of at most
delta. Values are never clipped: one that reaches the largest possible value is `vacuous`.

Where a parameter takes a "float, Bound or Estimate", a plain number is taken as proven; a Bound's
kind and assumptions carry over; and an `rs.Estimate` makes the result an estimate. So give a
measured stability as an Estimate. A Bound's value is used as it is: turning a stability of the
outputs into one of the loss is up to you, as with `ramp_stability`.

- From test rows or folds: `holdout_clopper_pearson`, `holdout_kl`, `kfold_union` and their kin.
- From stability: `polynomial_loo`, `exponential_train`, `second_moment_loo` and their kin.
- Stability that is proven: `uniform_stability`, `nearest_neighbors_stability`, `bagging_stability`.
- From the size of the class: `vc`, `rademacher`, `margin`, `pac_bayes`, `counting`.
- Certificates: `support`, `out_of_bag_mean`, `nearest_neighbors_sharp`.
- On the leave-one-out error, from one fit: `zhang`, `jaakkola_haussler`, `radius_margin`.

Examples
--------
A classifier gets 5 of 100 test rows wrong. With 95% confidence its risk is at most:

>>> bound = rs.bounds.holdout_clopper_pearson(errors=5, n=100, delta=0.05)
>>> round(bound.value, 6), bound.kind, bound.vacuous
(0.102253, 'guarantee', False)

A formula is no sounder than what goes into it:

>>> proven = rs.bounds.nearest_neighbors_stability(k=1, m=400)
>>> rs.bounds.polynomial_loo(0.05, m=400, hypothesis=proven).kind
'guarantee'
>>> rs.bounds.polynomial_loo(0.05, m=400, hypothesis=rs.Estimate(0.001)).kind
'estimate'
"""

from randstab.bounds.bagging import (
    bagging_mean_square,
    bagging_shortcut,
    bagging_stability,
    distinct_rows,
    inclusion_probability,
    influence,
    out_of_bag_first_order,
    out_of_bag_tandem,
    soloff_barber_willett,
)
from randstab.bounds.certificates import (
    false_picks,
    inflated_argmax,
    nearest_neighbors_sharp,
    out_of_bag_mean,
    support,
)
from randstab.bounds.from_data import (
    block_stability,
    kim_barber_p_value,
    kim_barber_power_limit,
    oneto,
)
from randstab.bounds.held_out import (
    bootstrap_632,
    bootstrap_632_plus,
    holdout_bernstein,
    holdout_clopper_pearson,
    holdout_hoeffding,
    holdout_kl,
    kfold_asymptotic,
    kfold_hoeffding,
    kfold_union,
)
from randstab.bounds.in_sample import (
    best_of,
    compression,
    counting,
    local_complexity,
    local_rademacher,
    marg,
    margin,
    maximal_discrepancy,
    pac_bayes,
    pac_bayes_kernel,
    quantized_class_size,
    rademacher,
    vc,
)
from randstab.bounds.learners import (
    convex_sgd,
    hinge_range,
    nearest_neighbors_stability,
    ridge_residual_range,
    strongly_convex_sgd,
    uniform_stability,
)
from randstab.bounds.making import kl, kl_inverse
from randstab.bounds.stability import (
    efron_stein,
    exponential_loo,
    exponential_replace,
    exponential_train,
    near_optimal,
    polynomial_loo,
    polynomial_randomized,
    polynomial_replace,
    polynomial_train,
    ramp_stability,
    second_moment_loo,
    second_moment_mean_square,
    second_moment_train,
)
from randstab.bounds.without_refits import (
    crammer_singer_loo,
    jaakkola_haussler,
    margin_count,
    output_code_loo,
    radius_margin,
    zhang,
)

__all__ = [
    "bagging_mean_square",
    "bagging_shortcut",
    "bagging_stability",
    "best_of",
    "block_stability",
    "bootstrap_632",
    "bootstrap_632_plus",
    "compression",
    "convex_sgd",
    "counting",
    "crammer_singer_loo",
    "distinct_rows",
    "efron_stein",
    "exponential_loo",
    "exponential_replace",
    "exponential_train",
    "false_picks",
    "hinge_range",
    "holdout_bernstein",
    "holdout_clopper_pearson",
    "holdout_hoeffding",
    "holdout_kl",
    "inclusion_probability",
    "inflated_argmax",
    "influence",
    "jaakkola_haussler",
    "kfold_asymptotic",
    "kfold_hoeffding",
    "kfold_union",
    "kim_barber_p_value",
    "kim_barber_power_limit",
    "kl",
    "kl_inverse",
    "local_complexity",
    "local_rademacher",
    "marg",
    "margin",
    "margin_count",
    "maximal_discrepancy",
    "near_optimal",
    "nearest_neighbors_sharp",
    "nearest_neighbors_stability",
    "oneto",
    "out_of_bag_first_order",
    "out_of_bag_mean",
    "out_of_bag_tandem",
    "output_code_loo",
    "pac_bayes",
    "pac_bayes_kernel",
    "polynomial_loo",
    "polynomial_randomized",
    "polynomial_replace",
    "polynomial_train",
    "quantized_class_size",
    "rademacher",
    "radius_margin",
    "ramp_stability",
    "ridge_residual_range",
    "second_moment_loo",
    "second_moment_mean_square",
    "second_moment_train",
    "soloff_barber_willett",
    "strongly_convex_sgd",
    "support",
    "uniform_stability",
    "vc",
    "zhang",
]
