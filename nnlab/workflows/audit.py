"""`nnlab audit` lists the labels that a model which never saw them disbelieves most."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.errors import InputError
from nnlab.files import check_replaceable
from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.examples import Examples
from nnlab.report.audit_page import write_audit
from nnlab.report.pages import check_page_name
from nnlab.runs.folder import AUDIT
from nnlab.scoring.conformal import LEVEL

_MOST_ON_THE_PAGE = 100
_FAR_OUTSIDE = 2
"""An amount is suspect if its error is this many times what its 90% interval allows."""


@dataclass(frozen=True)
class Audit:
    suspects: list[dict[str, Any]]
    checked: int
    page: Path


def _validated(predictor: Predictor) -> tuple[Examples, np.ndarray]:
    assert predictor.run
    examples, stored = predictor.dataset.validated(), predictor.run.validation_outputs()
    if examples is None or not predictor.run.is_finished:
        raise InputError(
            f"An audit needs a finished run that held some of its training examples out for validation. To check "
            f"them all, train with folds: {predictor.run.command('train', 'train.folds=5')}"
        )
    # Runs of format versions 1 and 2 store no outputs.
    return examples, stored.outputs if stored else predictor.head.outputs(predictor.logits(examples))


def _doubts(predictor: Predictor, examples: Examples, outputs: np.ndarray) -> np.ndarray:
    """Returns a number for each label, which is above 0 if the label is suspect."""
    errors = outputs - predictor.head.as_outputs(examples.y)
    if predictor.head.picks_one_class:  # This is the likeliest class's lead over the label.
        return np.asarray(outputs.max(axis=1) - outputs[np.arange(len(outputs)), examples.y])
    if predictor.head.class_names:
        return np.asarray(abs(errors).max(axis=1) - 0.5)
    allowed = np.quantile(abs(errors), LEVEL, axis=0)
    if predictor.intervals:
        allowed = predictor.intervals.bounds(predictor.preprocessor, examples, outputs)[1] - outputs
    return np.asarray((abs(errors) / np.maximum(allowed, 1e-30)).max(axis=1) - _FAR_OUTSIDE)


def audit(predictor: Predictor, output: Path | None = None) -> Audit:
    """Returns the suspects from the likeliest, and writes their page."""
    if predictor.run is None:
        raise InputError(f"{predictor.name} is a config, and an audit needs a trained run.")
    if predictor.file.config.data and predictor.file.config.data.forecast:
        raise InputError(f"An audit checks labels, and {predictor.name} is a forecast. Its report shows its worst one.")
    if not predictor.head.has_targets:
        raise InputError(
            f"An audit checks labels, and {predictor.name} is an autoencoder. nnlab predict finds odd inputs."
        )
    page = output or predictor.run.home / AUDIT
    check_page_name(page)
    check_replaceable(page, "a page")
    examples, outputs = _validated(predictor)
    doubts = _doubts(predictor, examples, outputs)
    worst = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts > 0)]
    # A threshold or class weights would answer with a class that is not the likeliest.
    head = replace(
        predictor.head, class_weights=(), target=predictor.head.target.model_copy(update={"threshold": None})
    )
    records = list(Predictions(predictor.preprocessor.inputs, head, [examples.subset(worst)], outputs[worst]).records())
    shown = examples.subset(worst[:_MOST_ON_THE_PAGE])
    write_audit(page, predictor, shown, records, len(examples))
    suspects = [
        {"id": one["id"], "label": one["actual"], "prediction": one["prediction"], "confidence": one.get("confidence")}
        for one in records
    ]
    return Audit(suspects, len(examples), page)
