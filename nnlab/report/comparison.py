"""A comparison puts the results and the settings of several runs side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnlab.charts import learning_curves
from nnlab.config import yaml_text
from nnlab.console import duration
from nnlab.intervals import Verdict
from nnlab.report import pages, wording
from nnlab.runs.folder import Run

_VERDICTS = {
    "better": "{} is better than {} on their test examples, by more than noise.",
    "worse": "{} is worse than {} on their test examples, by more than noise.",
    "tie": "{} and {} differ on their test examples by no more than noise.",
}


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    results: list[list[str]]
    settings: list[list[str]]
    """Each row holds a label and a cell for each run, as in `results`."""
    notes: list[str]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict | list) for item in value)):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            if key != "expect":
                yield from _flattened(item, f"{path}.{key}".lstrip("."))
    else:
        yield path, value


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Returns each run's value of the settings that differ. Networks with different layers are given in outline."""
    documents = [run.file.config.model_dump(mode="json", exclude_none=True) for run in runs]
    outlines = [" → ".join(layer.type for layer in run.file.config.model.layers) for run in runs]
    if len(set(outlines)) > 1:
        for document, outline in zip(documents, outlines, strict=True):
            document["model"]["layers"] = outline
    flat = [dict(_flattened(document)) for document in documents]
    values = {key: [settings.get(key) for settings in flat] for one in flat for key in one}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def _metric_cell(key: str, metrics: Mapping[str, Any]) -> str:
    return wording.format_metric(key, metrics[key], wording.supported_decimals(metrics)) if key in metrics else "–"


def _results(runs: Sequence[Run]) -> Iterator[list[str]]:
    records = [run.record for run in runs]
    for split in ("validation", "test"):
        found = [record.metrics.get(split, {}) for record in records]
        for key, label in wording.LABELS.items():
            if key != "balanced_accuracy" and any(key in metrics for metrics in found):
                cells = [_metric_cell(key, metrics) for metrics in found]
                yield [f"{split} {label}", *cells]
            if any(metrics.get("interval") and key == wording.headline_of(metrics) for metrics in found):
                yield ["  95% interval", *(wording.format_interval(metrics) or "–" for metrics in found)]
    yield ["parameters", *(f"{record.params:,}" for record in records)]
    yield ["epochs", *(f"{len(run.history()):,}" for run in runs)]
    yield ["time", *(duration(record.seconds) for record in records)]


def _cell(setting: Any) -> str:
    if setting is None:
        return "–"
    return setting if isinstance(setting, str) else yaml_text.inline(setting)


def against_first(runs: Sequence[Run]) -> list[Verdict | None]:
    """Says how each later run does against the first, where both were tested on the same examples."""
    first, *others = (run.test_scores() for run in runs)
    return [None, *(scores.against(first) if scores and first else None for scores in others)]


def compare(runs: Sequence[Run]) -> Comparison:
    names = [run.path.name for run in runs]
    names = names if len(set(names)) == len(names) and all(names) else [str(run.path) for run in runs]
    verdicts = against_first(runs)
    notes = [
        _VERDICTS[verdict].format(name, names[0]) for name, verdict in zip(names, verdicts, strict=True) if verdict
    ]
    test_sets = {run.record.data_fingerprint.get("test") for run in runs} - {None}
    if not all(verdicts[1:]) and len(test_sets) > 1:
        notes.append(
            "These runs have different test examples; compare their figures with care. data.seed fixes the split."
        )
    for name, run in zip(names, runs, strict=True):
        for note in run_warnings(run) if run.is_finished else ["This run is unfinished."]:
            notes.append(f"{name}: {note}" if len(runs) > 1 else note)
    settings = [[key, *map(_cell, values)] for key, values in differing_settings(runs).items()]
    return Comparison(names, list(_results(runs)), settings, notes)


def run_warnings(run: Run) -> list[str]:
    record = run.record
    held_out = record.metrics.get("test") or record.metrics.get("validation")
    found = (
        wording.warning(held_out, run.history(), record),
        wording.decisive_column_warning(record.decisive_column),
    )
    return list(filter(None, found))


def write_comparison(runs: Sequence[Run], comparison: Comparison, path: Path) -> None:
    histories = {name: run.history() for name, run in zip(comparison.names, runs, strict=True)}
    pages.write_page(path, "comparison.html", comparison=comparison, curves=learning_curves(histories))
