import pytest

import randstab as rs
from randstab.core.bound import Doubt


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (59210.4, 1000, "59,210 ± 1,000 (95%: 57,250 to 61,170; covers r)"),
        (0.00005, 0.00001, "0.00005 ± 0.00001 (95%: 0.0000304 to 0.0000696; covers r)"),
        (1, 0.0001, "1 ± 0.0001 (95%: 0.999804 to 1.0002; covers r)"),
    ],
)
def test_an_estimate_prints_without_an_exponent(value, stderr, text):
    assert str(rs.Estimate(value, stderr, ("r",))) == text


def test_a_bound_that_was_lowered_to_an_estimate_claims_no_confidence():
    bound = rs.Bound("some", 1.3, delta=0.01, limit=1)
    assert str(bound) == "some (guarantee, vacuous): risk at most 1.3, with 99% confidence"
    assert str(bound.doubted(Doubt("estimate", "C was tuned"))).splitlines() == [
        "some (estimate, vacuous): risk at most 1.3",
        "  no guarantee: C was tuned",
    ]


def test_a_bound_is_never_rounded_in_its_own_favour():
    shown = [str(rs.Bound("some", value)).split()[-1] for value in (0.06041, 0.3, 1234.1)]
    assert shown == ["0.0605", "0.3", "1,240"]


def test_bounds_without_test_rows_print_no_test_error():
    data = rs.Synthetic("moons")(40)
    assert "test error" not in str(rs.error_bounds(rs.SVM(), data, methods=["support"]))
    assert "test error" in str(rs.error_bounds(rs.SVM(), *data.split(), methods=["support"]))
