"""A row's reasons are its Shapley values: how far each of its cells moves the answer from that of a typical row.

They are estimated by turning a training row into this row one column at a time, in random orders (Štrumbelj and
Kononenko, 2014). So they add up to the answer exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.inference.importance import features_of, outputs_of, sample_of
from nnlab.inference.predictor import Predictor
from nnlab.inference.words import word_effects
from nnlab.preprocessing.examples import Examples

_MOST_PATHS, _FEWEST_PATHS = 64, 8
_VALUES_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Reasons:
    output: int
    """The reasons are about this column of the outputs."""
    typical: float
    value: float
    effects: dict[str, float]
    cells: dict[str, str]
    words: dict[str, dict[str, float]]
    """Each column of text has the effects of its words."""

    def ranked(self) -> list[tuple[str, float]]:
        return sorted(self.effects.items(), key=lambda item: -abs(item[1]))

    def as_json(self, names: Sequence[str]) -> dict[str, Any]:
        sizes = {name: abs(effect) for name, effect in self.ranked()}
        return {"output": names[self.output], "typical": self.typical, "effects": self.effects, "importance": sizes} | (
            {"words": self.words} if self.words else {}
        )


def find_reasons(predictor: Predictor, examples: Examples, background: Examples) -> Iterator[Reasons]:
    """The `background` holds the typical rows. If they are few, each starts several paths."""
    spans, width = predictor.preprocessor.inputs.feature_spans(), examples.size
    count = int(np.clip(_VALUES_AT_ONCE // (len(spans) * width), _FEWEST_PATHS, _MOST_PATHS))
    starts = features_of(sample_of(background, count))
    starts = np.tile(starts, (count // len(starts), 1))
    random = np.random.RandomState(0)
    # Each path has the step at which each column changes.
    steps = np.array([random.permutation(len(spans)) for _ in starts])
    column_of = np.zeros(width, int)
    for index, span in enumerate(spans.values()):
        column_of[span] = index
    has_changed = np.arange(len(spans) + 1)[:, None] > steps[:, None, column_of]
    columns = examples.column_values()
    for index, row in enumerate(features_of(examples)):
        paths = np.where(has_changed, row, starts[:, None])
        outputs = outputs_of(predictor, paths.reshape(-1, width)).reshape(len(starts), len(spans) + 1, -1)
        output = int(predictor.head.explained_outputs(outputs[0, -1:])[0])
        own = examples.subset(np.array([index]))
        along = predictor.in_own_units(own, outputs[:, :, output])
        effects = np.take_along_axis(np.diff(along), steps, axis=1).mean(axis=0)
        cells = {name: columns[name].text(index) if name in columns else "" for name in spans}
        yield Reasons(
            output,
            float(along[:, 0].mean()),
            float(along[0, -1]),
            dict(zip(spans, effects.tolist(), strict=True)),
            cells,
            word_effects(predictor, examples, index, output),
        )
