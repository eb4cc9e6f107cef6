"""This module writes the page that shows an audit's suspects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.examples import Examples
from nnlab.report import pages

_MOST_COLUMNS = 30


def write_audit(
    path: Path, predictor: Predictor, shown: Examples, records: Sequence[dict[str, Any]], checked: int
) -> None:
    """`shown` are the examples of the first `records`."""
    assert predictor.run
    images = predictor.preprocessor.inputs.as_images(shown.x(slice(None))) if shown else []
    columns = dict(list(shown.column_values().items())[:_MOST_COLUMNS])
    cases = [
        pages.case_of(record, images[index] if images else None) for index, record in enumerate(records[: len(shown)])
    ]
    has_confidence = bool(predictor.head.class_names)
    rows = [
        [case.name, case.actual, case.predicted, *([f"{case.confidence:.1%}"] if has_confidence else [])]
        + [column.text(index) for column in columns.values()]
        for index, case in enumerate(cases)
    ]
    headers = ["Example", "Label", "Predicted", *(["Confidence"] if has_confidence else []), *columns]
    facts = {"cases": cases, "headers": headers, "rows": rows, "suspects": len(records), "checked": checked}
    pages.write_page(path, "audit.html", record=predictor.run.record, **facts)
