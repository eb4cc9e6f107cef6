"""`nnlab evaluate` measures how well a run does on labelled examples."""

from collections.abc import Mapping
from typing import Any

from nnlab.data.readers.sources import read_split
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.heads.base import Metrics


def evaluate(predictor: Predictor, source: str | None = None, reading: Mapping[str, Any] | None = None) -> Metrics:
    """Returns the metrics on `source` (its test split, if it has one), or else on the run's own test set."""
    if source is None:
        return predictor.evaluate(predictor.test_set())
    raw = read_split(source, predictor.request(True, reading), "test")
    return predictor.evaluate(predictor.preprocessor.transform(raw))
