"""The page shows more than a prediction: what is predicted, how each field was read, reasons and charts."""

from collections.abc import Iterator
from typing import Any

from nnlab.console import gathering_notices
from nnlab.data.readers.received import read_json_rows
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import quoted
from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.inference.reasons import Reasons, find_reasons
from nnlab.inference.words import leading_words
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head
from nnlab.report.pages import render

_MOST_COLUMNS, _MOST_REASONS, _MOST_WORDS = 300, 5, 8


def describe_model(predictor: Predictor) -> dict[str, Any]:
    encoder, target, data = predictor.preprocessor.inputs, predictor.preprocessor.target, predictor.file.config.data
    rule = target.threshold
    return target.model_dump(include={"task", "names"}) | {
        "name": predictor.file.name,
        "target": " and ".join(data.target if data else ()),
        "threshold": rule and {"class": target.names[rule.positive], "probability": rule.probability},
        # A vocabulary is long, and is made of the training texts' own words.
        "inputs": encoder.model_dump(
            exclude={"words": True, "columns": {"__all__": {"vocabularies"}}} if encoder.text_columns else None
        ),
        "form": encoder.form(),
    }


def _sentences(reasons: Reasons, head: Head) -> Iterator[str]:
    output = head.name_output(reasons.output)
    largest = max(map(abs, reasons.effects.values()))
    for name, effect in reasons.ranked()[:_MOST_REASONS]:
        if name not in reasons.words and abs(effect) > max(largest / 20, 1e-6):
            verb = "raises" if effect > 0 else "lowers"
            change = head.format_change(abs(effect))
            yield f"{name} is {reasons.cells[name]}, not its typical value. That {verb} {output} by {change}."
    for effects in reasons.words.values():
        for verb, sign in (("raise", 1), ("lower", -1)):
            if words := leading_words(effects, sign)[:_MOST_WORDS]:
                yield f"Words that {verb} {output}: {', '.join(map(quoted, words))}"


def _row_details(predictor: Predictor, examples: Examples, request: ReadRequest) -> dict[str, Any]:
    """The reasons compare one row with the untouched form, so the server needs no training data."""
    encoder = predictor.preprocessor.inputs
    form = encoder.form()
    if form["type"] != "table" or len(examples) != 1 or len(form["fields"]) > _MOST_COLUMNS:
        return {}
    details: dict[str, Any] = {"read": {name: column.text(0) for name, column in examples.column_values().items()}}
    if predictor.head.has_targets:
        with gathering_notices():
            row = {field["name"]: field["value"] for field in form["fields"]}
            typical = predictor.preprocessor.transform(read_json_rows([row], request))
            details["reasons"] = list(_sentences(next(find_reasons(predictor, examples, typical)), predictor.head))
    return details


def details_of(predictor: Predictor, predictions: Predictions, request: ReadRequest) -> dict[str, Any]:
    details = _row_details(predictor, predictions.batches[0], request)
    if charts := predictions.charts():
        details["charts"] = render("charts.html", charts=charts)
    return details
