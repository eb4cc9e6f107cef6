"""`nnlab evaluate`: how well a run does on labelled examples."""

from collections.abc import Mapping
from typing import Any

from nnlab.data.inputs import encode
from nnlab.data.sources import read_part
from nnlab.metrics import Metrics
from nnlab.workflows.trained import Trained


def evaluate(trained: Trained, source: str | None = None, reading: Mapping[str, Any] | None = None) -> Metrics:
    """On `source` (its test part, if it has one), or on the run's own test set."""
    if source is None:
        examples = trained.test_set()
    else:
        examples = encode(read_part(source, trained.request(True, reading), "test"), trained.encoding)
    return trained.measure(trained.scores(examples), examples)
