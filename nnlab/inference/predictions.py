"""Predictions are a model's outputs for some examples. They can be given as records or as a CSV file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.charts import Chart
from nnlab.files import check_replaceable, writing
from nnlab.formatting import as_text_cell, format_answer
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Column, Head

_OWN_COLUMN = re.compile("id|confidence|notes|actual|time|step|series|prob_.*|(prediction|low|high)(_.*)?")


def truth_cell(truth: Any) -> str:
    if truth is None:
        return ""
    return repr(truth) if isinstance(truth, float) else format_answer(truth, nothing="")


def _cells(column: Column) -> Iterable[str]:
    """Probabilities come as float32, and get the digits that it holds. Amounts keep all of theirs."""
    if isinstance(column, list):
        return map(as_text_cell, column)
    return map("{:.6g}".format if column.dtype == np.float32 else repr, column.tolist())


def _has_our_header(content: bytes) -> bool:
    header = next(csv.reader(content[:1_000_000].decode("utf-8-sig", errors="replace").splitlines()), [])
    is_ours = header[:1] == ["id"] and "notes" in header
    return is_ours and all(_OWN_COLUMN.fullmatch(name) for name in header) and header[1].startswith("prediction")


def check_holds_only_predictions(path: Path) -> None:
    """A file to which the user has added a column holds their work, and is not replaced."""
    check_replaceable(path, "a file of predictions", _has_our_header)


@dataclass(frozen=True)
class Predictions:
    encoder: Encoder
    head: Head
    batches: Sequence[Examples]
    outputs: np.ndarray
    """There is a row for each example, and a column for each class, label or target."""
    bounds: np.ndarray | None = None
    """These are the low and the high ends of the amounts' 90% intervals."""

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def ids(self) -> list[str]:
        return [name for examples in self.batches for name in examples.ids()]

    @cached_property
    def notes(self) -> list[list[str]]:
        return [notes for examples in self.batches for notes in examples.notes()]

    def records(self) -> Iterator[dict[str, Any]]:
        answers = self.head.answers(self.head.decide(self.outputs))
        truths = (truth for examples in self.batches for truth in self._truths(examples))
        details = self.head.details(self.outputs)
        if self.bounds is not None:
            details = (
                {"low": low, "high": high} for low, high in zip(*map(self.head.answers, self.bounds), strict=True)
            )
        for name, answer, detail, truth, notes in zip(self.ids, answers, details, truths, self.notes, strict=True):
            record = {"id": name, "prediction": answer} | detail | {"notes": notes}
            yield record if truth is None else record | {"actual": truth}

    def pictures(self, x: np.ndarray) -> list[np.ndarray]:
        """Returns what a plot shows of the first inputs, if they are images."""
        return self.encoder.as_images(x)

    def example_records(self) -> Iterator[dict[str, Any]]:
        """Yields one record for each example. For a forecast, that is its first step."""
        return self.records()

    def _truths(self, examples: Examples) -> list[Any]:
        return self.head.answers(examples.y) if examples.y.size else [None] * len(examples)

    def charts(self) -> list[Chart]:
        """Most answers are plain enough without a chart."""
        return []

    def columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {"id": self.ids, **self.head.columns(self.outputs)}
        columns["notes"] = [" ".join(notes) for notes in self.notes]
        if self.bounds is not None:
            for end, values in zip(("low", "high"), self.bounds, strict=True):
                columns |= {name.replace("prediction", end, 1): own for name, own in self.head.columns(values).items()}
        if any(examples.y.size for examples in self.batches):
            columns["actual"] = [truth_cell(truth) for examples in self.batches for truth in self._truths(examples)]
        return columns

    def write_csv(self, path: Path) -> None:
        check_holds_only_predictions(path)
        columns = {name: _cells(column) for name, column in self.columns().items()}
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow(columns)
        table.writerows(zip(*columns.values(), strict=True))
        content = text.getvalue()
        # Excel takes other letters than English ones for UTF-8 only after a byte-order mark.
        with writing(path) as scratch:
            scratch.write_bytes(content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace"))


def is_wrong(record: dict[str, Any]) -> bool:
    return "confidence" in record and record.get("actual", record["prediction"]) != record["prediction"]
