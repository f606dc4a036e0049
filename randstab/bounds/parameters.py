"""The parameters that mean the same in many formulas."""

from randstab.core.docstrings import shared_parameters

PARAMETERS = """
    m : int
        The number of training rows.
    n : int
        The number of test rows.
    delta : float
        The chance, over the draw of the rows, that the bound fails.
    B : float
        The largest possible loss. It must be known beforehand, not read off the rows.
    train_error : float
        The error on the training rows. In the 0-1 loss, the share that the model gets wrong.
    loo_error : float, Bound or Estimate
        The leave-one-out error.
    out_of_sample : float
        The mean over the rows of each one's mean loss under the bootstrap models that lack it.
    bootstrap : bool
        Whether a bag is drawn with replacement.
    blocks : int
        The number of blocks.
    C : float
        The weight of the summed loss in the objective.
    kappa : float
        The largest K(x, x) over every possible row: 1 for the RBF kernel.
    trace : float
        The sum of K(x, x) over the training rows.
    margins : array of shape (rows,)
        y f(x) for each training row, with y as -1 or +1.
    reaches : array of shape (rows,)
        `|a_i| K(x_i, x_i)`, where a_i is the row's dual coefficient. For an ensemble with fixed
        weights, the weighted sum of that over its members.
"""
documented = shared_parameters(PARAMETERS)
