"""`nnlab report RUN RUN…`: runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnlab.charts import learning_curves
from nnlab.config import yaml_text
from nnlab.console import duration
from nnlab.report import pages, wording
from nnlab.runs.folder import Run


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    results: list[list[str]]
    settings: list[list[str]]
    """Rows of a label and a cell for each run, as `results` are."""
    notes: list[str]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict | list) for item in value)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "expect":
                yield from _flattened(item, f"{path}.{key}".lstrip("."))
    else:
        yield path, value


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Where the networks are of different kinds, their outlines stand in for every layer's every setting."""
    documents = [run.file.config.model_dump(mode="json", exclude_none=True) for run in runs]
    outlines = [" → ".join(layer.type for layer in run.file.config.model.layers) for run in runs]
    for document, outline in zip(documents, outlines, strict=True) if len(set(outlines)) > 1 else ():
        document["model"]["layers"] = outline
    flat = [dict(_flattened(document)) for document in documents]
    values = {key: [settings.get(key) for settings in flat] for one in flat for key in one}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def _results(runs: Sequence[Run]) -> Iterator[list[str]]:
    records = [run.record for run in runs]
    for split in ("validation", "test"):
        found = [record.metrics.get(split, {}) for record in records]
        for key, label in wording.LABELS.items():
            if key != "balanced_accuracy" and any(key in metrics for metrics in found):
                yield [
                    f"{split} {label}",
                    *(wording.format_metric(key, metrics[key]) if key in metrics else "–" for metrics in found),
                ]
    yield ["parameters", *(f"{record.params:,}" for record in records)]
    yield ["epochs", *(f"{len(run.history()):,}" for run in runs)]
    yield ["time", *(duration(record.seconds) for record in records)]


def compare(runs: Sequence[Run]) -> Comparison:
    names = [run.path.name for run in runs]
    names = names if len(set(names)) == len(names) and all(names) else [str(run.path) for run in runs]
    notes = []
    if len({run.record.data_fingerprint.get("test") for run in runs}) > 1:
        notes.append(
            "These runs have different test examples, or prepare them differently; compare their figures with care."
        )
    for name, run in zip(names, runs, strict=True):
        note = run_warning(run) if run.is_finished else "This run is unfinished."
        notes += [f"{name}: {note}" if len(runs) > 1 else note] if note else []
    settings = [
        [
            key,
            *(
                "–" if value is None else value if isinstance(value, str) else yaml_text.inline(value)
                for value in values
            ),
        ]
        for key, values in differing_settings(runs).items()
    ]
    return Comparison(names, list(_results(runs)), settings, notes)


def run_warning(run: Run) -> str | None:
    metrics = run.record.metrics
    return wording.warning(metrics.get("test") or metrics.get("validation"), run.history(), run.record.best_epoch)


def write_comparison(runs: Sequence[Run], comparison: Comparison, path: Path) -> None:
    histories = {name: run.history() for name, run in zip(comparison.names, runs, strict=True)}
    pages.write_page(path, "comparison.html", comparison=comparison, curves=learning_curves(histories))
