"""`nnlab evaluate`: how well a run does on labelled examples."""

from collections.abc import Mapping
from typing import Any

from nnlab.data.readers.sources import read_split
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.heads.base import Metrics


def evaluate(predictor: Predictor, source: str | None = None, reading: Mapping[str, Any] | None = None) -> Metrics:
    """On `source` (its test part, if it has one), or on the run's own test set."""
    if source is None:
        examples = predictor.test_set()
    else:
        examples = predictor.preprocessor.transform(read_split(source, predictor.request(True, reading), "test"))
    return predictor.evaluate(examples)
