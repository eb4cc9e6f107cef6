"""`nnlab explain` says which columns a run's answers depend on, or which values decided given rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nnlab.console import notice
from nnlab.errors import InputError
from nnlab.inference.importance import Effect, Importance, find_effects, find_importance
from nnlab.inference.predictor import Predictor
from nnlab.inference.reasons import Reasons, find_reasons
from nnlab.inference.words import TellingWords, find_telling_words
from nnlab.preprocessing.heads.base import Head
from nnlab.shell import quote
from nnlab.workflows.predict import Wanted, predict

_MULTIPLY_ADDS = 2e11


@dataclass(frozen=True)
class Explanation:
    importance: list[Importance]
    effects: list[Effect]
    split: str
    words: list[TellingWords]

    def as_json(self, head: Head) -> dict[str, Any]:
        effects = {
            one.column: {"output": head.target.names[one.output], "values": one.labels, "means": one.means.tolist()}
            for one in self.effects
        }
        return {
            "importance": {one.column: one.value for one in self.importance},
            "interval": {one.column: [one.value - one.margin, one.value + one.margin] for one in self.importance},
            "dependence": effects,
            "split": self.split,
        } | ({"words": {one.heading: one.words for one in self.words}} if self.words else {})


def _check_has_columns(predictor: Predictor) -> None:
    encoder = predictor.preprocessor.inputs
    if not predictor.head.has_targets:
        raise InputError(f"explain needs a target, and {predictor.name} is an autoencoder. See its report.")
    if not encoder.feature_spans():
        advice = " For images, see nnlab predict --grad-cam." if encoder.image_shape else ""
        raise InputError(
            f"explain is for tables, text and rows of numbers, but {predictor.name} takes {encoder.takes}.{advice}"
        )


def explain(predictor: Predictor) -> Explanation:
    _check_has_columns(predictor)
    splits = predictor.dataset.splits
    split = next((name for name in ("test", "validation") if name in splits), None)
    if split is None:
        estimate = predictor.run and predictor.run.record.estimate
        advice = (
            f"Explain the run that it was made from: nnlab explain {quote(estimate['run'])}"
            if estimate
            else "Set data.test: 0.2."
        )
        raise InputError(f"Importance is measured on held-out rows, and {predictor.name} has none. {advice}")
    importance = find_importance(predictor, splits[split], _MULTIPLY_ADDS)
    if len(importance) < (count := len(predictor.preprocessor.inputs.feature_spans())):
        notice(f"Of the {count:,} columns, {len(importance)} are listed. The others mattered less, shuffled in groups.")
    effects, words = find_effects(predictor, splits[split], importance), find_telling_words(predictor, splits[split])
    return Explanation(importance, effects, split, words)


def explain_rows(predictor: Predictor, wanted: Wanted) -> Iterator[tuple[dict[str, Any], Reasons]]:
    """Yields each row's prediction, as `predict` gives it, and its reasons."""
    _check_has_columns(predictor)
    predictions = predict(predictor, wanted)
    reasons = (
        one for examples in predictions.batches for one in find_reasons(predictor, examples, predictor.dataset.train)
    )
    return zip(predictions.example_records(), reasons, strict=True)
