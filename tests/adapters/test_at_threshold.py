import numpy as np
from numpy.testing import assert_allclose
from samples import sample
from sklearn.linear_model import LogisticRegression

import randstab as rs
from randstab.adapters.at_threshold import AtThreshold


def test_refits_are_shifted_by_the_threshold_on_held_out_rows_and_on_new_ones():
    data = sample()
    estimator = LogisticRegression(tol=1e-10)
    shifted = AtThreshold(rs.as_algorithm(estimator).probabilistic(), 0.2)
    found = rs.leave_one_out(shifted, data, data.X[:3] + 0.1)
    for row in (0, 11):
        estimator.fit(np.delete(data.X, row, 0), np.delete(data.y, row))
        risks = estimator.predict_proba(np.r_[data.X[[row]], data.X[:3] + 0.1])[:, 1]
        assert_allclose([found.held_out[row], *found.outputs[row]], 2 * (risks - 0.2), atol=1e-5)
