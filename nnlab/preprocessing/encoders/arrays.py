"""Arrays hold plain numbers, or the numbers of tokens."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nnlab.errors import InputError
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import ColumnValues, Examples
from nnlab.preprocessing.raw import Raw
from nnlab.settings import Size

_VALUES_AT_ONCE = 4_000_000
_MOST_COUNTS = 2048


class _NumbersEncoder(Encoder):
    kind: Literal["numbers"] = "numbers"
    shape: Annotated[tuple[Size, ...], Field(min_length=1)]

    takes = "arrays of numbers"

    def for_tokens(self, vocabulary_size: int) -> Encoder:
        return TokenEncoder(shape=self.shape, tokens=vocabulary_size)


class ArrayEncoder(_NumbersEncoder):
    tokens: None = None

    def fit_scaling(self, train: Examples) -> Scaling:
        batch_size = max(1, _VALUES_AT_ONCE // train.size)
        width = train.shape[-1]
        # Sums about one of the values lose no digits where the mean is far from 0.
        origin = train.x(slice(1)).reshape(-1, width)[0].astype(np.float64)
        total, squares, count = np.zeros(width), np.zeros(width), 0
        for start in range(0, len(train), batch_size):
            values = train.x(slice(start, start + batch_size)).reshape(-1, width) - origin
            total += values.sum(axis=0)
            squares += (values**2).sum(axis=0)
            count += len(values)
        std = np.sqrt((squares / count - (total / count) ** 2).clip(0))
        return Scaling(mean=tuple(origin + total / count), std=tuple(std))

    def feature_spans(self) -> dict[str, slice]:
        return {f"input {index}": slice(index, index + 1) for index in range(self.shape[0]) if len(self.shape) == 1}

    def column_values(self, raw: Raw, rows: np.ndarray) -> dict[str, ColumnValues]:
        x = np.asarray(raw.inputs[rows], float)
        return {name: ColumnValues(x[:, span.start].tolist()) for name, span in self.feature_spans().items()}


class TokenEncoder(_NumbersEncoder):
    tokens: Size
    """Every value is a whole number below this."""

    def check_accepts(self, raw: Raw) -> None:
        values = np.asarray(raw.inputs).reshape(len(raw.inputs), -1)
        is_wrong = (values < 0) | (values >= self.tokens) | (values % 1 != 0)
        wrong_rows = raw.rows[is_wrong.any(axis=1)[raw.rows]]
        if len(wrong_rows):
            row = wrong_rows[0]
            raise InputError(
                f"{raw.where(row)} holds {values[row][is_wrong[row]][0]:g}, but the Embedding takes whole numbers "
                f"from 0 to {self.tokens - 1} (its input_dim is {self.tokens})."
            )

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        """Counts each token. In a large vocabulary, several share a count."""
        width = min(self.tokens, _MOST_COUNTS)
        cells = x.reshape(len(x), -1).astype(int) % width + width * np.arange(len(x))[:, None]
        return np.log1p(np.bincount(cells.ravel(), minlength=width * len(x)))

    def as_axes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        return random.integers(0, self.tokens, strength.shape)
