"""On a CPU, one TensorFlow kernel runs all the steps of an LSTM, where Keras loops over a dozen small ones."""

from typing import Any

import tensorflow as tf

from nnlab.backend.step.kernels import Tensor


def _reordered(weights: Tensor) -> Tensor:
    """The kernel has the candidate before the forget gate. (Its V2 has Keras's order, but a wrong gradient.)"""
    gates = tf.split(weights, 4, axis=-1)
    return tf.concat([gates[0], gates[2], gates[1], gates[3]], axis=-1)


def _states(x: Tensor, cell: Any, steps: Tensor) -> Tensor:
    start, no_peephole = tf.zeros((tf.shape(x)[0], cell.units)), tf.zeros(cell.units)
    states = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.cast(steps, tf.int64), x=tf.transpose(x, (1, 0, 2)), cs_prev=start, h_prev=start,
        w=_reordered(tf.concat([cell.kernel.value, cell.recurrent_kernel.value], 0)),
        b=_reordered(cell.bias.value) if cell.use_bias else tf.zeros(4 * cell.units),
        wci=no_peephole, wcf=no_peephole, wco=no_peephole, forget_bias=0, cell_clip=-1,
    ).h  # fmt: skip
    return tf.transpose(states, (1, 0, 2))


def fused_lstm(x: Tensor, layer: Any, mask: Tensor | None) -> Tensor:
    x, steps = tf.cast(x, tf.float32), x.shape[1]
    if layer.go_backwards:
        x, mask = x[:, ::-1], None if mask is None else mask[:, ::-1]
    if mask is None:
        states = _states(x, layer.cell, steps)
        return states if layer.return_sequences else states[:, -1]
    # The kernel knows no mask. So the padding goes to the end, and what is padding in every example is not run.
    seen = tf.cumsum(tf.cast(mask, tf.int32), axis=1)
    longest = tf.maximum(tf.reduce_max(seen[:, -1]), 1)
    order = tf.math.top_k(tf.cast(mask, tf.int32), longest).indices
    states = _states(tf.gather(x, order, batch_dims=1), layer.cell, longest)
    states = tf.pad(states, [(0, 0), (1, 0), (0, 0)])
    if not layer.return_sequences:
        return tf.ensure_shape(tf.gather(states, seen[:, -1], batch_dims=1), (None, layer.units))
    picks = tf.where(mask, seen, 0) if layer.zero_output_for_mask else seen
    return tf.ensure_shape(tf.gather(states, picks, batch_dims=1), (None, steps, layer.units))
