"""Every method of bounding the error, by name."""

from randstab.guarantees import (
    certificates,
    from_bags,
    from_complexity,
    from_one_fit,
    from_stability,
    out_of_sample,
)

METHODS = {
    name: method
    for family in (
        out_of_sample,
        certificates,
        from_stability,
        from_one_fit,
        from_bags,
        from_complexity,
    )
    for name, method in family.METHODS.items()
}
