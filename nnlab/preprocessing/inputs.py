"""Fits the preprocessing of inputs on training rows, and applies it."""

import numpy as np

from nnlab.config.sections import Model
from nnlab.config.shapes import can_reshape
from nnlab.errors import InputError, SettingError
from nnlab.model.layers.base import show_shape
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.framing import find_framing
from nnlab.preprocessing.labels import encode_targets
from nnlab.preprocessing.preprocessor import Inputs, Numbers, Pixels, Preprocessor, Scaling, Table
from nnlab.preprocessing.raw import Raw


def fit_inputs(raw: Raw, rows: np.ndarray, model: Model) -> Inputs:
    form, first = raw.form, model.layers[0]
    if first.vocabulary_size:
        if isinstance(form, Table):
            raise SettingError(
                ("model", "layers", 0), "an Embedding takes arrays of token numbers (.npz), not a table."
            )
        return Numbers(shape=form.shape, tokens=first.vocabulary_size)
    if isinstance(form, Table):
        from nnlab.preprocessing.features import fit_table

        return fit_table(form, raw.inputs, rows, standardize=not model.has_hand_set_weights)
    if isinstance(form, Pixels) and form.shape[2] == 1:
        sample = raw.inputs[rows[:: max(1, len(rows) // 200)], :, :, 0] * np.float32(255 / form.white)
        return form.model_copy(update={"framing": find_framing(sample)})
    return form


def fit_scaling(form: Inputs, model: Model, train: Examples) -> Scaling | None:
    """What the model's own first layer will do. A leading Rescaling replaces it; tables come scaled."""
    if isinstance(form, Table) or model.layers[0].takes_unscaled_input:
        return None
    if isinstance(form, Pixels):
        return Scaling(spread=(form.white,))
    step, width = max(1, 4_000_000 // train.store[0].size), train.shape[-1]
    origin = train.x(slice(1)).reshape(-1, width)[0].astype(np.float64)
    total, squares, count = np.zeros(width), np.zeros(width), 0
    for start in range(0, len(train), step):
        values = train.x(slice(start, start + step)).reshape(-1, width) - origin
        total, squares, count = total + values.sum(axis=0), squares + (values**2).sum(axis=0), count + len(values)
    spread = np.sqrt((squares / count - (total / count) ** 2).clip(0))
    return Scaling(mean=tuple(origin + total / count), spread=tuple(spread))


def _check_tokens(raw: Raw, tokens: int) -> None:
    values = np.asarray(raw.inputs).reshape(len(raw.inputs), -1)
    is_wrong = (values < 0) | (values >= tokens) | (values % 1 != 0)
    if len(rows := raw.rows[is_wrong.any(axis=1)[raw.rows]]):
        raise InputError(
            f"{raw.where(rows[0])} holds {values[rows[0]][is_wrong[rows[0]]][0]:g}, but the Embedding takes whole "
            "numbers "
            f"from 0 to {tokens - 1} (its input_dim is {tokens})."
        )


def encode_inputs(raw: Raw, form: Inputs) -> np.ndarray:
    if isinstance(form, Table) and isinstance(raw.form, Table):
        from nnlab.preprocessing.features import encode_table

        return encode_table(form, raw)
    if isinstance(form, Numbers) and form.tokens:
        _check_tokens(raw, form.tokens)
    elif raw.form.kind != form.kind or not can_reshape(raw.form.shape, form.shape):
        raise InputError(
            f"{raw.origin} holds {raw.form.kind} of {show_shape(raw.form.shape)}, but this model takes {form.kind} "
            f"of {show_shape(form.shape)}."
        )
    return np.asarray(raw.inputs)


def encode(raw: Raw, preprocessor: Preprocessor) -> Examples:
    """All usable examples, as a trained model takes them."""
    rows, target = raw.rows, preprocessor.target
    is_by_number = target.numbered and raw.labels and not raw.labels.classes
    names = tuple(map(str, range(len(target.names)))) if is_by_number else target.names
    y = encode_targets(raw, target.task, names)[rows] if raw.labels else np.empty((len(rows), 0))
    return Examples(encode_inputs(raw, preprocessor.inputs), rows, preprocessor.model_shape, y, raw.name_of)
