"""A column is important if the model's errors on held-out rows grow when that column is shuffled (Breiman, 2001)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlab.inference.predictor import Predictor
from nnlab.intervals import margin_of_mean
from nnlab.preprocessing.examples import ColumnValues, Examples

_MOST_ROWS, _FEWEST_ROWS = 4000, 100
_MOST_VALUES = 40_000_000
_MOST_CURVES, _POINTS, _BACKGROUND_ROWS = 4, 11, 200
_MOST_COLUMNS, _GROUPS = 600, 300
_COST_OF_A_FEATURE = 50
"""Copying one feature takes about as long as this many multiply-adds."""


@dataclass(frozen=True)
class Importance:
    column: str
    value: float
    """Shuffling adds this much squared error, as a share of the baseline's. For amounts it is the fall in R²."""
    margin: float

    @property
    def is_clear(self) -> bool:
        return self.value > max(self.margin, 0.001)


@dataclass(frozen=True)
class Effect:
    """This is the mean output if every row had each of some values in the column: its partial dependence."""

    column: str
    output: int
    labels: list[str]
    values: np.ndarray | None
    """Categories have no values, and come from the lowest mean to the highest."""
    means: np.ndarray


def outputs_of(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    examples = Examples(x, np.arange(len(x)), predictor.plan.input_shape, x[:, :0], str)
    return np.asarray(predictor.head.outputs(predictor.logits(examples)))


def features_of(examples: Examples) -> np.ndarray:
    return examples.x(slice(None)).reshape(len(examples), -1)


def sample_of(examples: Examples, count: int) -> Examples:
    return examples.subset(np.random.RandomState(0).permutation(len(examples))[:count])


def _most_rows(examples: Examples) -> int:
    return min(_MOST_ROWS, 2 + _MOST_VALUES // examples.size)


def _shortlist(names: list[str], rises_of: Callable[[list[str]], np.ndarray]) -> list[str]:
    """Shuffles many columns in groups, and keeps the third that matters most. One by one would take quadratic time."""
    while len(names) > _MOST_COLUMNS:
        groups = [names[start::_GROUPS] for start in range(_GROUPS)]
        groups.sort(key=lambda group: -rises_of(group).mean())
        names = [name for group in groups[: _GROUPS // 3] for name in group]
    return names


def find_importance(predictor: Predictor, examples: Examples, multiply_adds: float) -> list[Importance]:
    """Returns the columns from the most important, after about so much work. A column's features move together."""
    head, spans = predictor.head, predictor.preprocessor.inputs.feature_spans()
    cost = min(len(spans), _MOST_COLUMNS + 2 * _GROUPS) * (
        predictor.plan.multiply_adds + _COST_OF_A_FEATURE * examples.size
    )
    count = int(min(max(multiply_adds / cost, _FEWEST_ROWS), _most_rows(examples)))
    sample = sample_of(examples, count)
    x, y, clusters = features_of(sample), sample.y, sample.clusters()
    errors = head.squared_errors(outputs_of(predictor, x), y)
    baseline = max(head.squared_errors(np.array([head.target.prior]), y).mean(), 1e-30)
    # The sample is in random order, so each row borrows from some of the rows that follow it.
    shifts = range(1, 1 + int(np.clip(count // len(x), 1, max(len(x) - 1, 1))))
    shuffled = np.tile(x, (len(shifts), 1))

    def rises_of(names: list[str]) -> np.ndarray:
        features = np.concatenate([np.arange(x.shape[1])[spans[name]] for name in names])
        own = x[:, features]
        shuffled[:, features] = np.concatenate([np.roll(own, shift, axis=0) for shift in shifts])
        outputs = np.split(outputs_of(predictor, shuffled), len(shifts))
        shuffled[:, features] = np.tile(own, (len(shifts), 1))
        return np.asarray((np.mean([head.squared_errors(one, y) for one in outputs], axis=0) - errors) / baseline)

    found = []
    for name in _shortlist(list(spans), rises_of):
        rises = rises_of([name])
        found.append(Importance(name, float(rises.mean()), margin_of_mean(rises, clusters) if clusters.max() else 0.0))
    return sorted(found, key=lambda one: -one.value)


def _typical_rows(column: ColumnValues) -> list[int]:
    """Returns a row for each of some quantiles, or for each of the commonest categories."""
    if not column.is_ordered:
        return [column.values.index(value) for value, _ in Counter(column.values).most_common(_POINTS)]
    present = [row for row, value in enumerate(column.values) if value is not None]
    rows = sorted(present, key=column.values.__getitem__)
    picked = [rows[round(share * (len(rows) - 1))] for share in np.linspace(0.02, 0.98, _POINTS) if rows]
    return list({column.values[row]: row for row in picked}.values())


def find_effects(predictor: Predictor, examples: Examples, importance: list[Importance]) -> list[Effect]:
    """Returns how the answer moves with each of the leading columns."""
    sample, spans = sample_of(examples, _most_rows(examples)), predictor.preprocessor.inputs.feature_spans()
    x, columns, effects = features_of(sample), sample.column_values(), []
    plain = columns.keys() - set(predictor.preprocessor.inputs.text_columns)
    for name in [one.column for one in importance if one.is_clear and one.column in plain][:_MOST_CURVES]:
        column = columns[name]
        if len(rows := _typical_rows(column)) < 2:
            continue
        changed = np.tile(x[:_BACKGROUND_ROWS], (len(rows), 1, 1))
        changed[:, :, spans[name]] = x[rows, None, spans[name]]
        outputs = outputs_of(predictor, changed.reshape(-1, x.shape[1]))
        means = outputs.reshape(len(rows), changed.shape[1], -1).mean(axis=1)
        output = int(predictor.head.explained_outputs(np.ptp(means, axis=0)[None])[0])
        order = np.arange(len(rows)) if column.is_ordered else np.argsort(means[:, output])
        values = np.array([column.values[row] for row in rows]) if column.is_ordered else None
        effects.append(
            Effect(name, output, [column.text(rows[index]) for index in order], values, means[order, output])
        )
    return effects
