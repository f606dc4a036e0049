"""The whole training of perceptrons with one hidden layer, as one Triton program for each model.

Weights and the optimiser's state stay in registers. `first` is (inputs, units) and `second` is
(outputs, units), both padded with zeros. One more input, and one more unit, are always 1.
The optimisers are those of `optimizers`.
"""

import triton
import triton.language as tl

from randstab.learners.networks import optimizers

_DECREASE, _CURVATURE = tl.constexpr(optimizers.DECREASE), tl.constexpr(optimizers.CURVATURE)
_SETTLING = tl.constexpr(optimizers.TRIALS_BEFORE_SETTLING)
_MOST_TRIALS, _FLAT = (
    tl.constexpr(optimizers.MOST_TRIALS),
    tl.constexpr(optimizers.FLAT_GRADIENT**2),
)


@triton.jit
def _product(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    # Three passes on the tensor cores are as exact as float32, and far quicker.
    return tl.dot(left, right, input_precision="tf32x3")


@triton.jit
def _row_losses(
    raw: tl.tensor, goals: tl.tensor, is_output: tl.tensor, LOG: tl.constexpr, OUTPUTS: tl.constexpr
) -> tl.tuple:
    if not LOG:
        slope = raw - goals
        losses = tl.sum(slope * slope, 1) / 2
    elif OUTPUTS == 1:
        wrong = -goals * raw
        small = tl.exp(-tl.abs(wrong))
        slope = -goals * tl.where(wrong > 0, 1.0, small) / (1 + small)
        losses = tl.sum(tl.maximum(wrong, 0.0) + tl.log(1 + small), 1)
    else:
        shifted = raw - tl.max(tl.where(is_output, raw, -float("inf")), 1)[:, None]
        odds, right = (
            tl.where(is_output, tl.exp(shifted), 0.0),
            tl.where(is_output, (goals + 1) / 2, 0.0),
        )
        mass = tl.sum(odds, 1)
        slope, losses = odds / mass[:, None] - right, tl.log(mass) - tl.sum(right * shifted, 1)
    return losses, slope


@triton.jit
def _objective(
    first: tl.tensor,
    second: tl.tensor,
    batch: tl.tuple,
    sizes: tl.tuple,
    decay: tl.tensor,
    scale: tl.tensor,
    ACTIVATION: tl.constexpr,
    LOG: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tuple:
    """The loss on a batch, and its two gradients."""
    X, Y, mean, factor, row_at, order, length = batch
    inputs, hidden, outputs = sizes
    INPUTS: tl.constexpr = first.shape[0]
    OUTPUTS: tl.constexpr = second.shape[0]
    columns, units = tl.arange(0, INPUTS), tl.arange(0, first.shape[1])[None, :]
    classes = tl.arange(0, OUTPUTS)[None, :]
    of_first, of_second = tl.zeros_like(first), tl.zeros_like(second)
    loss, count = tl.zeros((), tl.float32), tl.zeros((), tl.float32)
    for start in range(0, length, BLOCK):
        slots = start + tl.arange(0, BLOCK)
        places = tl.load(order + slots, slots < length, -1)
        rows = tl.load(row_at + places, places >= 0, -1)
        present = rows[:, None] >= 0
        x = tl.load(X + rows[:, None] * INPUTS + columns[None, :], present, 0.0)
        sums = _product(x, first)
        if ACTIVATION == "tanh":
            values = 2 * tl.sigmoid(2 * sums) - 1
            steepness = 1 - values * values
        elif ACTIVATION == "logistic":
            values = tl.sigmoid(sums)
            steepness = values * (1 - values)
        else:
            steepness = tl.where(sums > 0, 1.0, 0.0)
            values = sums * steepness
        values = tl.where(units < hidden, values, tl.where(units == hidden, 1.0, 0.0))
        if OUTPUTS == 1:
            raw = tl.sum(values * second, 1)[:, None]
        else:
            raw = _product(values, tl.trans(second))
        goals = tl.load(Y + rows[:, None] * OUTPUTS + classes, present, 0.0)
        goals = ((goals - mean) * factor).to(tl.float32)
        losses, slope = _row_losses(raw, goals, classes < outputs, LOG, OUTPUTS)
        slope = tl.where(present, slope, 0.0)
        if OUTPUTS == 1:
            of_second += tl.sum(values * slope, 0)[None, :]
            back = slope * second
        else:
            of_second += _product(tl.trans(slope), values)
            back = _product(slope, second)
        of_first += _product(tl.trans(x), tl.where(units < hidden, back * steepness, 0.0))
        loss += tl.sum(tl.where(rows >= 0, losses, 0.0))
        count += tl.sum(tl.where(rows >= 0, 1.0, 0.0))
    share = scale / tl.maximum(count, 1.0)
    pull = tl.where(columns[:, None] < inputs, decay * first, 0.0)
    second_pull = tl.where(units < hidden, decay * second, 0.0)
    loss = loss * share + _dot(pull, second_pull, first, second) / 2
    return loss, of_first * share + pull, of_second * share + second_pull


@triton.jit
def _dot(
    first: tl.tensor, second: tl.tensor, other_first: tl.tensor, other_second: tl.tensor
) -> tl.tensor:
    return tl.sum(first * other_first) + tl.sum(second * other_second)


@triton.jit
def _places(
    sizes: tl.tuple, INPUTS: tl.constexpr, UNITS: tl.constexpr, OUTPUTS: tl.constexpr
) -> tl.tuple:
    """Where the entries of the two matrices lie in a weight vector, and which are no padding."""
    inputs, hidden, outputs = sizes
    columns, classes = tl.arange(0, INPUTS)[:, None], tl.arange(0, OUTPUTS)[:, None]
    units = tl.arange(0, UNITS)[None, :]
    of_second = hidden * (inputs + 1) + classes * (hidden + 1) + units
    in_first, in_second = (
        (columns <= inputs) & (units < hidden),
        (classes < outputs) & (units <= hidden),
    )
    return units * (inputs + 1) + columns, in_first, of_second, in_second


@triton.jit
def _moved(
    weights: tl.tensor,
    slope: tl.tensor,
    mean: tl.tensor,
    square: tl.tensor,
    rate: tl.tensor,
    rest: tl.tensor,
    ADAM: tl.constexpr,
) -> tl.tuple:
    """`rest` is Adam's correction of the squares, or else the momentum."""
    if ADAM:
        mean, square = mean + 0.1 * (slope - mean), 0.999 * square + 0.001 * slope * slope
        weights -= rate * mean / (tl.sqrt(square) * rest + 1e-8)
    else:
        mean = mean * rest + slope
        weights -= rate * mean
    return weights, mean, square


@triton.jit
def _next_length(
    near: tl.tensor,
    near_loss: tl.tensor,
    near_slope: tl.tensor,
    far: tl.tensor,
    far_loss: tl.tensor,
    far_slope: tl.tensor,
    first_slope: tl.tensor,
) -> tl.tensor:
    width = far - near
    bend = near_slope + far_slope - 3 * (far_loss - near_loss) / width
    root = tl.sqrt(bend * bend - near_slope * far_slope)
    share = 1 - (far_slope + root - bend) / (far_slope - near_slope + 2 * root)
    inside = near + width * tl.where(share > 0.05, tl.minimum(share, 0.95), 0.05)
    growth = tl.where(near_slope > first_slope, first_slope / (first_slope - near_slope), 10.0)
    return tl.where(far < 0, near * tl.minimum(tl.maximum(growth, 1.5), 10.0), inside)


_SIZES = ("models", "size", "places", "length", "step_stride", "stop_count")


@triton.jit(do_not_specialize=[*_SIZES, "inputs", "hidden", "outputs"])
def train(
    X: tl.tensor,
    Y: tl.tensor,
    scales: tl.tensor,
    row_at: tl.tensor,
    orders: tl.tensor,
    order_starts: tl.tensor,
    start: tl.tensor,
    decays: tl.tensor,
    rates: tl.tensor,
    rests: tl.tensor,
    stops: tl.tensor,
    reached: tl.tensor,
    scale: tl.tensor,
    models: tl.tensor,
    size: tl.tensor,
    places: tl.tensor,
    length: tl.tensor,
    step_stride: tl.tensor,
    stop_count: tl.tensor,
    inputs: tl.tensor,
    hidden: tl.tensor,
    outputs: tl.tensor,
    INPUTS: tl.constexpr,
    UNITS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    BLOCK: tl.constexpr,
    ACTIVATION: tl.constexpr,
    LOG: tl.constexpr,
    OPTIMIZER: tl.constexpr,
    STANDARDISED: tl.constexpr,
) -> None:
    """A step's batch is `length` entries of `orders`: places, whose rows `row_at` gives a model."""
    model = tl.program_id(0).to(tl.int64)
    sizes, decay = (inputs, hidden, outputs), tl.load(decays + model)
    at_first, in_first, at_second, in_second = _places(sizes, INPUTS, UNITS, OUTPUTS)
    first = tl.load(start + model * size + at_first, in_first, 0.0)
    second = tl.load(start + model * size + at_second, in_second, 0.0)
    row_at, order = row_at + model * places, orders + tl.load(order_starts + model)
    if STANDARDISED:
        y_mean = tl.load(scales + 2 * model)
        y_factor = 1 / tl.load(scales + 2 * model + 1)
    else:
        y_mean = tl.zeros((), tl.float32)
        y_factor = y_mean + 1
    taken = 0
    if OPTIMIZER == "cg":
        batch = (X, Y, y_mean, y_factor, row_at, order, length)
        loss, g1, g2 = _objective(first, second, batch, sizes, decay, scale, ACTIVATION, LOG, BLOCK)
        d1, d2, norm, trials = -g1, -g2, _dot(g1, g2, g1, g2), 0
        slope, step, zero = -norm, 1 / tl.sqrt(tl.maximum(norm, 1.0)), tl.zeros((), tl.float32)
        # A bracket's far end is negative while there is none.
        near, near_loss, near_slope, far, far_loss, far_slope = (
            zero,
            loss,
            slope,
            zero - 1,
            zero,
            zero,
        )
    else:
        mean1, square1 = tl.zeros_like(first), tl.zeros_like(first)
        mean2, square2 = tl.zeros_like(second), tl.zeros_like(second)
    for number in range(stop_count):
        stop, factor = tl.load(stops + number), 1.0
        if OPTIMIZER == "cg":
            while (taken < stop) & (trials < _MOST_TRIALS) & (norm > _FLAT) & (step > 0):
                t1, t2, trials = first + step * d1, second + step * d2, trials + 1
                found, n1, n2 = _objective(
                    t1, t2, batch, sizes, decay, scale, ACTIVATION, LOG, BLOCK
                )
                along, lower = _dot(n1, n2, d1, d2), found <= loss + step * slope * _DECREASE
                if lower & ((tl.abs(along) <= -slope * _CURVATURE) | (trials >= _SETTLING)):
                    new_norm = _dot(n1, n2, n1, n2)
                    beta = (new_norm - _dot(n1, n2, g1, g2)) / norm
                    beta = tl.where((beta > 0) & (beta * along < 0.99 * new_norm), beta, 0.0)
                    first, second, g1, g2, d1, d2 = t1, t2, n1, n2, beta * d1 - n1, beta * d2 - n2
                    norm, slope = new_norm, beta * along - new_norm
                    step, loss = tl.minimum(2 * (found - loss) / slope, 10 * step), found
                    near, near_loss, near_slope, far = zero, loss, slope, zero - 1
                    taken, trials = taken + 1, 0
                else:
                    if lower & (along < 0) & (found <= near_loss):
                        near, near_loss, near_slope = step, found, along
                    else:
                        far, far_loss, far_slope = step, found, along
                    step = _next_length(
                        near, near_loss, near_slope, far, far_loss, far_slope, slope
                    )
            # A loss that overflows at the start never moves, and must not pass for trained.
            factor = 1 + 0 * (loss + norm)
        else:
            while taken < stop:
                step_batch = (
                    X,
                    Y,
                    y_mean,
                    y_factor,
                    row_at,
                    order + tl.cast(taken, tl.int64) * step_stride,
                    length,
                )
                _, g1, g2 = _objective(
                    first, second, step_batch, sizes, decay, scale, ACTIVATION, LOG, BLOCK
                )
                rate, rest = tl.load(rates + taken), tl.load(rests + taken)
                first, mean1, square1 = _moved(
                    first, g1, mean1, square1, rate, rest, OPTIMIZER == "adam"
                )
                second, mean2, square2 = _moved(
                    second, g2, mean2, square2, rate, rest, OPTIMIZER == "adam"
                )
                taken += 1
        out = reached + (number * models + model) * size
        tl.store(out + at_first, first * factor, in_first)
        tl.store(out + at_second, second * factor, in_second)
