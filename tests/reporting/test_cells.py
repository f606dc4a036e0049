import pytest

from randstab.reporting.text import cell


@pytest.mark.parametrize(
    ("value", "text"), [(0.012345, "0.0123"), (12.345, "12.3"), (123.456, "123.46")]
)
def test_a_negative_number_is_shown_with_the_digits_of_a_positive_one(value, text):
    assert (cell(value), cell(-value)) == (text, f"-{text}")
