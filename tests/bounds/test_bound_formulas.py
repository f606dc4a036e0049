"""Each formula at a value worked out apart from this code."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import fold_of_rows
from scipy.stats import binom

import randstab as rs
from randstab import bounds as b
from randstab.core.folds import homogeneous_order
from randstab.measure.cross_validation import mean_loss
from randstab.questions.bias_variance import decomposition

FIVE_IN_100 = np.arange(100) < 5


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (b.polynomial_loo(0, 1000, 0.001), 0.264575),
        (b.polynomial_train(0, 1000, 0.001, 0.001), 0.360555),
        (b.polynomial_replace(0, 1000, 0.001), 0.264575),
        (b.polynomial_randomized(0, 1000, 0.001), 0.529150),
        (b.polynomial_loo(0, 400, b.nearest_neighbors_stability(1, 400)), 0.418330),
        (b.exponential_train(0, 1000, 0.001), 0.195511),
        (b.exponential_loo(0, 1000, 0.001), 0.194511),
        (b.exponential_replace(0, 1000, 0.002), 0.195511),
        (b.second_moment_train(0, 1000, 0.001), 0.072852),
        (b.second_moment_loo(0, 1000, 0.001), 0.071852),
        (b.second_moment_mean_square(0, 1000, 0.001), (0.001 + 0.000251**0.5) / 0.05**0.5),
        (b.near_optimal(0, 1000, 0.002), 6.126940),
        (b.ramp_stability(0.01, 0.5), 0.02),
        (b.uniform_stability(0.01, 1), 0.01),
        (b.hinge_range(C=1 / (2 * 10 * 0.125), m=10, kappa=1), 3),
        (b.ridge_residual_range(alpha=10 * 0.25, m=10, kappa=1, target_bound=3), 6),
        (b.convex_sgd(1, 1, [0.01] * 1000, 1000), 0.02),
        (b.strongly_convex_sgd(1, 0.1, 1000), 0.02),
        (b.inclusion_probability(100, 10, True), 0.095618),
        (b.bagging_stability(lambda d: 1 / d, 3, 2, True), 1 / 3),
        (b.bagging_stability(lambda d: 1, 100, 10, True), 0.095618),
        (b.bagging_stability(lambda d: 1 / d, 100, 10, False, lipschitz=2), 0.02),
        (b.bagging_shortcut(lambda d: 1 / d, 100, 100, True), (1 - 0.99**100) / 63),
        (b.bagging_mean_square(100, 50, False).value * 100, 0.252525),
        (b.bagging_mean_square(100, 100, True).value * 100, 0.435538),
        (b.soloff_barber_willett(100, 50, False), 0.224733),
        (b.soloff_barber_willett(100, 50, False, members=1000), 0.224733 + 0.093617),
        (b.out_of_bag_first_order(0.08, 200), 0.331349),
        (b.out_of_bag_tandem(0.02, 100), 0.438281),
        (b.oneto(0.05, 400, 0.1, 10), 8.024104),
        (b.block_stability(0, 10), 1 - 0.05**0.1),
        (b.kim_barber_p_value(0, 29, 0.1), 0.047101),
        (b.kim_barber_power_limit(5, 0.1), 0.084675),
        (b.holdout_clopper_pearson(5, 100), 0.102253),
        (b.holdout_kl(0.05, 100), 0.121527),
        (b.holdout_hoeffding(0.05, 100), 0.172387),
        (b.holdout_bernstein(FIVE_IN_100), 0.196440),
        (b.kfold_hoeffding(0.05, 100, 5), 0.323666),
        (b.kfold_union([FIVE_IN_100] * 2, delta=0.1, binary=True), 0.102253),
        (b.kfold_asymptotic(np.arange(100) < 10, delta=0.025), 0.158799),
        (mean_loss(1.0 * (np.arange(100) < 10)).interval()[1], 0.158799),
        (b.bootstrap_632(0, 0.3), 0.1896),
        (b.bootstrap_632_plus(0, 0.3, 0.5), 0.243326),
        (b.vc(0, 1000, 10), 0.260548),
        (b.margin(0, 1000, 1000, 5, 1), 0.432335),
        (b.local_complexity(np.full(100, 0.01)), 0.141421),
        (b.pac_bayes(0.05, 1000, 5), 0.091349),
        (b.compression(10, 0, 100), 0.345018),
        (b.quantized_class_size(10, 5, 1), 12585),
        (b.counting(0.1, 200, 12585), 0.236797),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_value(found, expected):
    assert float(found) == pytest.approx(expected, abs=1.5e-6)


def test_more_values():
    assert_allclose(b.distinct_rows(3, 2), [0, 1 / 3, 2 / 3])
    assert_allclose(
        b.influence([1, 1, 1, 0, 0, 0, 1, 0], np.arange(8) < 4), [0.5, 0.353553], atol=1e-6
    )
    assert np.isnan(b.influence([1, 0], [True, True])[0])
    assert b.out_of_bag_tandem(0, 0).vacuous
    assert b.kim_barber_p_value(0, 28, 0.1) > 0.05
    parts = decomposition(np.array([[[0.0]], [[2.0]]]), np.zeros(1))
    assert (parts["variance"], parts["bias_and_noise"]) == (2, 0)
    line = rs.Dataset([[0], [1], [2], [10]], [0.1, 0.2, 0.3, 0.4])
    assert list(homogeneous_order(line.X)) == [3, 2, 1, 0]
    assert list(fold_of_rows(line, 2, "homogeneous")) == [1, 0, 1, 0]


def test_two_constant_classifiers_on_two_rows_have_a_penalty_of_a_half():
    least = np.mean([min(ones, 2 - ones) / 2 for ones in (0, 1, 1, 2)])
    assert b.rademacher(0, 2, least).value - 3 * math.sqrt(math.log(20) / 4) == pytest.approx(0.5)


def test_onetos_bound_is_vacuous_until_billions_of_rows():
    def at(m, delta=0.05):
        return b.oneto(0, m, 0, math.isqrt(m) // 2, delta).value

    assert_allclose(
        [at(m) for m in (25, 50, 100, 200, 400)], [10.772, 9.721, 8.549, 7.855, 7.182], atol=5e-4
    )
    assert min(at(400, delta) for delta in np.linspace(0.01, 0.999, 50)) > 1
    assert at(2_700_000_000) > 1 > at(2_900_000_000)


def test_local_rademacher_is_vacuous_up_to_827_rows():
    assert b.local_rademacher(0, 827, lambda s: 0.0).vacuous
    assert not b.local_rademacher(0, 10**6, lambda s: (s / 10**6) ** 0.5).vacuous


def test_the_near_optimal_stability_term_wins_only_past_millions_of_rows():
    def ratio(m):
        terms = [
            f(0, m, 1.0).value - f(0, m, 0).value for f in (b.near_optimal, b.exponential_replace)
        ]
        return terms[0] / terms[1]

    assert ratio(6_000_000) > 1 > ratio(8_000_000)


def test_the_two_point_machine():
    assert b.jaakkola_haussler([1, 1], [2, 2]).value == 1
    assert b.zhang([1], [2], lambda u: np.maximum(1 - u, 0)).value == 2  # at u = -1
    assert b.radius_margin([1, 1], 1, 4).value * 2 == 4
    assert b.output_code_loo([[1], [-1]], [[2], [-2]], [[1], [-1]], [0, 1]).value == 1
    assert b.output_code_loo([[1], [-1]], [[0.9], [-0.9]], [[1], [-1]], [0, 1]).value == 0
    thresholds = [
        b.crammer_singer_loo([[lead, 0]], [[1, -1]], [1], [0]).value for lead in (1, 1.99, 2.01)
    ]
    assert thresholds == [1, 1, 0]


@given(st.integers(2, 120), st.floats(0.01, 0.99), st.floats(0.01, 0.3))
def test_hold_out_bounds_fail_no_more_than_delta_exactly(n, risk, delta):
    counts = np.arange(n + 1)
    limits = np.array(
        [
            [
                b.holdout_clopper_pearson(e, n, delta),
                b.holdout_kl(e / n, n, delta),
                b.holdout_hoeffding(e / n, n, delta),
                b.holdout_bernstein(counts[:n] < e, delta),
            ]
            for e in counts
        ],
        float,
    )
    assert (binom.pmf(counts, n, risk) @ (limits < risk) <= delta).all()
    assert (np.diff(limits[:, :3]) >= -1e-12).all()


@given(st.integers(2, 60), st.integers(1, 90))
def test_distinct_rows_have_the_right_mean(m, k):
    chances = b.distinct_rows(m, k)
    assert chances.sum() == pytest.approx(1)
    assert chances @ np.arange(len(chances)) == pytest.approx(m * (1 - (1 - 1 / m) ** k))


def test_compression_survives_huge_binomials():
    limit = b.compression(5000, 0, 100_000).value
    log_level = math.log(0.05) - math.log(100_000 * math.comb(100_000, 5000))
    assert limit == pytest.approx(-math.expm1(log_level / 95_000))
    assert b.compression(100, 0, 100).vacuous


def test_a_formula_is_no_better_than_its_inputs():
    assert b.polynomial_loo(0.1, 100, 0.001).kind == "guarantee"
    measured = b.ramp_stability(rs.Estimate(0.001), 1.0)
    assert b.polynomial_loo(0.1, 100, measured).kind == "estimate"
    assert "measured" in b.polynomial_loo(0.1, 100, measured).reasons[0]
    assert (
        b.polynomial_loo(0.1, 100, b.bagging_shortcut(lambda d: 1, 9, 9, True)).kind == "estimate"
    )
    assert b.rademacher(0.1, 100, rs.Estimate(0.4)).kind == "estimate"
    assert b.holdout_hoeffding(rs.Estimate(0.1), 9) == b.holdout_hoeffding(0.1, 9)
    assert b.polynomial_train(0.9, 10, 1, 1).value > 1


def test_the_best_of_several_splits_delta():
    best = b.best_of([lambda delta, e=e: b.holdout_hoeffding(e, 100, delta) for e in (0.3, 0.1)])
    assert (best.value, best.delta) == (b.holdout_hoeffding(0.1, 100, 0.025).value, 0.05)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: b.holdout_hoeffding(0.1, 100, delta=0),
        lambda: b.holdout_hoeffding(2.0, 100),
        lambda: b.holdout_clopper_pearson(5, 4),
        lambda: b.holdout_bernstein([0, 3]),
        lambda: b.polynomial_loo(0.1, 100, float("nan")),
        lambda: b.vc(0, 5, 10),
        lambda: b.exponential_replace(0, 9, b.convex_sgd(1, 1, [0.1], 9)),
        lambda: b.exponential_train(0, 9, b.ramp_stability(b.nearest_neighbors_stability(1, 9), 1)),
        lambda: b.polynomial_loo(0, 9, b.block_stability(0, 3)),
        lambda: b.maximal_discrepancy(0, 11, 0.4),
        lambda: b.convex_sgd(1, 100, [0.1], 10),
        lambda: b.convex_sgd(1, 0, [-0.1], 10),
        lambda: b.efron_stein(10, b.bagging_stability(lambda d: 0.018, 10, 10, False)),
        lambda: b.best_of([lambda d: b.holdout_hoeffding(0, 9, d)] * 2, weights=[0.9, 0.9]),
    ],
)
def test_bad_input_is_refused(mistake):
    with pytest.raises(rs.ParameterError):
        mistake()
