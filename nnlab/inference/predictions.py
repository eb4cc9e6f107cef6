"""Predictions, and their forms: records, CSV and a picture."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.console import notice
from nnlab.files import writing
from nnlab.formatting import as_text_cell, format_answer
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head


@dataclass(frozen=True)
class Predictions:
    encoder: Encoder
    head: Head
    parts: Sequence[Examples]
    outputs: np.ndarray
    """A row an example and a column a class, label or target."""

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def ids(self) -> list[str]:
        return [name for part in self.parts for name in part.ids()]

    def records(self) -> Iterator[dict[str, Any]]:
        answers = self.head.answers(self.head.decide(self.outputs))
        truths = (truth for part in self.parts for truth in self._truths(part))
        for name, answer, details, truth in zip(
            self.ids, answers, self.head.details(self.outputs), truths, strict=True
        ):
            record = {"id": name, "prediction": answer} | details
            yield record if truth is None else record | {"actual": truth}

    def _truths(self, examples: Examples) -> list[Any]:
        return self.head.answers(examples.y) if examples.y.size else [None] * len(examples)

    def write_csv(self, path: Path) -> None:
        columns = {"id": map(as_text_cell, self.ids), **self.head.csv_columns(self.outputs)}
        with writing(path) as scratch, scratch.open("x", encoding="utf-8", errors="replace", newline="") as file:
            table = csv.writer(file)
            table.writerow(columns)
            table.writerows(zip(*columns.values(), strict=True))

    def plot(self, path: Path, explain: Callable[[np.ndarray, np.ndarray], list[np.ndarray]] | None = None) -> None:
        """`explain` turns inputs and outputs into the images to show."""
        from nnlab.report.predictions import MOST_PANELS, Panel, draw_predictions

        if len(self) > MOST_PANELS:
            notice(f"The picture shows the first {MOST_PANELS} of {len(self):,} predictions.")
        form, names = self.encoder, self.head.target.names
        x = np.concatenate([part.x(slice(MOST_PANELS)) for part in self.parts[:MOST_PANELS]])[:MOST_PANELS]
        images: Sequence[np.ndarray | None] = explain(x, self.outputs[: len(x)]) if explain else form.as_images(x)
        images = images or [None] * len(x)
        panels = []
        for record, image, outputs in zip(self.records(), images, self.outputs, strict=False):
            bars = {names[index]: float(outputs[index]) for index in sorted(np.argsort(-outputs)[:6])}
            title = format_answer(record["prediction"]) + (
                f"  {record['confidence']:.0%}" if "confidence" in record else ""
            )
            caption = f"actual: {format_answer(record['actual'])}" if "actual" in record else record["id"]
            panels.append(Panel(image, bars, title, caption, is_wrong(record)))
        draw_predictions(path, panels)


def is_wrong(record: dict[str, Any]) -> bool:
    return "confidence" in record and record.get("actual", record["prediction"]) != record["prediction"]
