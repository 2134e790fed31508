"""Forward selection by orthogonal least squares (Chen, Billings and Luo, 1989)."""

import tensorflow as tf

_SPENT = 1e-10  # a column with less than this share of its variance left adds nothing new


def _forward(columns: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    lengths = tf.reduce_sum(columns**2, 1)
    columns -= tf.reduce_mean(columns, 1, keepdims=True)
    targets -= tf.reduce_mean(targets, 0)
    # Orthogonalising the columns needs only their products, so a step's cost does not grow with the rows.
    gram = tf.matmul(columns, columns, transpose_a=True)
    cross = tf.matmul(columns, targets / tf.norm(targets), transpose_a=True)
    floor = _SPENT * tf.linalg.diag_part(gram) + _SPENT**2 * lengths
    count = tf.shape(lengths)[1]

    def step(i: tf.Tensor, gram: tf.Tensor, cross: tf.Tensor, ratios: tf.Tensor, turns: tf.Tensor) -> tuple:
        left = tf.linalg.diag_part(gram)
        inverse = tf.math.divide_no_nan(tf.cast(left > floor, left.dtype), left)
        gains = tf.reduce_sum(cross**2, 2) * inverse
        best = tf.argmax(tf.where(turns < 0, gains, -tf.ones_like(gains)), 1, tf.int32)
        chosen = tf.range(count) == best[:, None]
        row, fit, scale = (tf.gather(part, best, batch_dims=1) for part in (gram, cross, inverse))
        shares = (row * scale[:, None])[..., None]
        gram, cross = gram - shares * row[:, None], cross - shares * fit[:, None]
        return i + 1, gram, cross, tf.where(chosen, gains, ratios), tf.where(chosen, i, turns)

    start = (0, gram, cross, tf.zeros_like(lengths), tf.fill(tf.shape(lengths), -1))
    *_, ratios, turns = tf.while_loop(lambda i, *_: i < count, step, start)
    return ratios, tf.argsort(turns, 1)


_SPECS = [tf.TensorSpec([None] * 3, tf.float64), tf.TensorSpec([None] * 2, tf.float64)]
_compiled = tf.function(_forward, _SPECS, autograph=False)


def error_reduction(columns: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For each of some matrices (matrices, rows, columns), each column's ratio, and the order of selection.

    Each step takes the column that removes the most of the targets' (rows, outputs) remaining variance;
    its error reduction ratio is that share of the whole. A constant or dependent column gets 0.
    """
    return _compiled(tf.cast(columns, tf.float64), tf.cast(targets, tf.float64))
