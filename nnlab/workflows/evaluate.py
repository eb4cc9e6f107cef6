"""`nnlab evaluate`: how well a run does on labelled examples."""

from collections.abc import Mapping
from typing import Any

from nnlab.data.readers.sources import read_split
from nnlab.preprocessing.inputs import encode
from nnlab.preprocessing.metrics import Metrics
from nnlab.workflows.trained import Predictor


def evaluate(predictor: Predictor, source: str | None = None, reading: Mapping[str, Any] | None = None) -> Metrics:
    """On `source` (its test part, if it has one), or on the run's own test set."""
    if source is None:
        examples = predictor.test_set()
    else:
        examples = encode(read_split(source, predictor.request(True, reading), "test"), predictor.preprocessor)
    return predictor.measure(predictor.logits(examples), examples)
