"""Predictions, and their forms: records, CSV and a picture."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.console import notice
from nnlab.files import writing
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.metrics import decide
from nnlab.preprocessing.preprocessor import Preprocessor

_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def as_text_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    is_risky = text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r")
    return f"'{text}" if is_risky and not _PLAIN_NUMBER.fullmatch(text) else text


@dataclass(frozen=True)
class Predictions:
    preprocessor: Preprocessor
    parts: Sequence[Examples]
    outputs: np.ndarray
    """A row an example and a column a class, label or target."""

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def ids(self) -> list[str]:
        return [name for part in self.parts for name in part.ids()]

    def _answers(self, decided: np.ndarray) -> list[Any]:
        """A class's name, a list of labels, a number, or a number for each target."""
        target = self.preprocessor.target
        if target.task == "classification":
            return [target.names[index] for index in decided.tolist()]
        if target.task == "multilabel":
            return [[name for name, is_on in zip(target.names, row, strict=True) if is_on] for row in decided.tolist()]
        rows = decided.tolist()
        return [row[0] if len(row) == 1 else dict(zip(target.names, row, strict=True)) for row in rows]

    @property
    def answers(self) -> list[Any]:
        return self._answers(decide(self.outputs, self.preprocessor.target))

    @property
    def truths(self) -> list[Any]:
        """The true answer where it is known, else None."""
        return [
            truth for part in self.parts for truth in (self._answers(part.y) if part.y.size else [None] * len(part))
        ]

    @property
    def confidences(self) -> np.ndarray:
        """The predicted class's probability; for several labels, that of the least certain one."""
        if self.preprocessor.target.task == "multilabel":
            return np.asarray(np.maximum(self.outputs, 1 - self.outputs).min(axis=1))
        return np.take_along_axis(self.outputs, decide(self.outputs, self.preprocessor.target)[:, None], axis=1)[:, 0]

    def records(self) -> Iterator[dict[str, Any]]:
        target = self.preprocessor.target
        confidences = self.confidences if target.task != "regression" else None
        for index, (name, answer, truth) in enumerate(zip(self.ids, self.answers, self.truths, strict=True)):
            record = {"id": name, "prediction": answer}
            if confidences is not None:
                record["confidence"] = float(confidences[index])
                record["probabilities"] = dict(zip(target.names, self.outputs[index].tolist(), strict=True))
            yield record if truth is None else record | {"actual": truth}

    def write_csv(self, path: Path) -> None:
        target, ids = self.preprocessor.target, map(as_text_cell, self.ids)
        if target.task == "regression":
            header = ["prediction"] if len(target.names) == 1 else [f"prediction_{name}" for name in target.names]
            words, numbers, digits = [ids], self.outputs, ".9g"
        else:
            header = ["prediction", "confidence", *(f"prob_{name}" for name in target.names)]
            words = [ids, map(as_text_cell, [describe(answer, nothing="") for answer in self.answers])]
            numbers, digits = np.column_stack([self.confidences, self.outputs]), ".6g"
        with writing(path) as scratch, scratch.open("x", encoding="utf-8", errors="replace", newline="") as file:
            table = csv.writer(file)
            table.writerow(["id", *header])
            table.writerows(
                [*texts, *[format(number, digits) for number in row.tolist()]]
                for *texts, row in zip(*words, numbers, strict=True)
            )

    def plot(self, path: Path, explain: Callable[[np.ndarray, np.ndarray], list[np.ndarray]] | None = None) -> None:
        """`explain` turns inputs and outputs into the images to show."""
        from nnlab.report.predictions import MOST_PANELS, Panel, draw_predictions

        if len(self) > MOST_PANELS:
            notice(f"The picture shows the first {MOST_PANELS} of {len(self):,} predictions.")
        form, names = self.preprocessor.inputs, self.preprocessor.target.names
        x = np.concatenate([part.x(slice(MOST_PANELS)) for part in self.parts[:MOST_PANELS]])[:MOST_PANELS]
        images: Sequence[np.ndarray | None] = explain(x, self.outputs[: len(x)]) if explain else form.as_images(x)
        images = images or [None] * len(x)
        panels = []
        for record, image, outputs in zip(self.records(), images, self.outputs, strict=False):
            bars = {names[index]: float(outputs[index]) for index in sorted(np.argsort(-outputs)[:6])}
            title = describe(record["prediction"]) + (f"  {record['confidence']:.0%}" if "confidence" in record else "")
            caption = f"actual: {describe(record['actual'])}" if "actual" in record else record["id"]
            panels.append(Panel(image, bars, title, caption, is_wrong(record)))
        draw_predictions(path, panels)


def is_wrong(record: dict[str, Any]) -> bool:
    return "confidence" in record and record.get("actual", record["prediction"]) != record["prediction"]


def describe(answer: Any, nothing: str = "(none)") -> str:
    if isinstance(answer, list):
        return "; ".join(answer) or nothing
    if isinstance(answer, dict):
        return ", ".join(f"{name} {describe(value)}" for name, value in answer.items())
    return answer if isinstance(answer, str) else f"{answer:,.0f}" if 1e5 <= abs(answer) < 1e15 else f"{answer:.5g}"
