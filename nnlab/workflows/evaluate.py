"""`nnlab evaluate` measures how well a run does on labelled examples."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.readers.sources import read_split
from nnlab.errors import InputError, counted
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Metrics
from nnlab.preprocessing.raw import Raw
from nnlab.runs.own_data import find_partition


def _were_trained_on(predictor: Predictor, source: str, examples: Examples) -> np.ndarray:
    data = predictor.file.config.data
    # A built-in set's test split is apart from its training split, and a toy is a truth table.
    is_built_in = data is None or data.source in BUILT_IN or source in BUILT_IN
    partition = find_partition(predictor.run) if predictor.run and not is_built_in else None
    return (
        predictor.sharing_targets(examples, partition.was_trained_on(examples))
        if partition
        else np.zeros(len(examples), bool)
    )


def evaluate(
    predictor: Predictor,
    source: str | None = None,
    reading: Mapping[str, Any] | None = None,
    include_training: bool = False,
) -> Metrics:
    """Returns the metrics on `source` (its test split, if it has one), or else on the run's own test set.

    Examples that the run was trained on are counted, and left out unless `include_training` is set.
    """
    if source is None:
        return predictor.evaluate(predictor.test_set()) | {"training_examples": 0}
    return evaluate_examples(predictor, read_split(source, predictor.request(True, reading), "test"), include_training)


def evaluate_examples(predictor: Predictor, raw: Raw, include_training: bool = False) -> Metrics:
    examples, source = predictor.preprocessor.transform(raw), raw.origin
    is_known = _were_trained_on(predictor, source, examples)
    if is_known.any() and not include_training:
        if is_known.all():
            raise InputError(
                f"{predictor.name} was trained on every example of {source}, so a score there says nothing about new "
                "data. To see it all the same, add --include-training."
            )
        notice(
            f"Leaving out {counted(is_known.sum(), 'example')} that the run was trained on; "
            "--include-training keeps them."
        )
        examples = examples.subset(np.flatnonzero(~is_known))
    return predictor.evaluate(examples) | {"training_examples": int(is_known.sum())}
