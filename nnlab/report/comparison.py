"""A comparison puts the results and the settings of several runs side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from nnlab.charts import learning_curves
from nnlab.config import yaml_text
from nnlab.console import duration
from nnlab.intervals import Verdict
from nnlab.model.layers.base import Layer
from nnlab.report import pages, wording
from nnlab.runs.folder import Run

_VERDICTS = {
    "better": "{} is better than {} on their test examples, by more than chance would explain.",
    "worse": "{} is worse than {} on their test examples, by more than chance would explain.",
    "tie": "The difference between {} and {} on their test examples could be chance.",
}


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    results: list[list[str]]
    settings: list[list[str]]
    """Each row holds a label and a cell for each run, as in `results`."""
    notes: list[str]
    best: int | None

    @property
    def headers(self) -> list[str]:
        return [f"{name} ★" if index == self.best else name for index, name in enumerate(self.names)]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict | list) for item in value)):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            if key != "expect":
                yield from _flattened(item, f"{path}.{key}".lstrip("."))
    else:
        yield path, value


def _layer_text(layer: Layer) -> str:
    settings = layer.model_dump(mode="json", exclude_defaults=True, exclude={"expect", "type", "weights"})
    size = {key: settings[key] for key in ("units", "filters") if key in settings}
    return f"{layer.type} {yaml_text.inline(size | settings)[1:-1]}".strip()


def _aligned_layers(networks: Sequence[Sequence[Layer]]) -> dict[str, list[str | None]]:
    """Sets each layer beside its like in the longest network, so that an extra one does not shift all the rest."""
    longest = max(networks, key=len)
    cells: list[list[str | None]] = []
    for layers in networks:
        places = list(range(len(longest) - len(layers), len(longest)))
        matcher = SequenceMatcher(None, [one.type for one in layers[::-1]], [one.type for one in longest[::-1]], False)
        matched = {
            start + offset: other + offset
            for start, other, size in matcher.get_matching_blocks()
            for offset in range(size)
        }
        if len(matched) == len(layers):  # They are matched from the end, so the output layers always pair up.
            places = [len(longest) - 1 - matched[index] for index in reversed(range(len(layers)))]
        by_place = {
            place: _layer_text(layer) + (f" (its layer {own})" if own != place else "")
            for own, (place, layer) in enumerate(zip(places, layers, strict=True))
        }
        cells.append([by_place.get(place) for place in range(len(longest))])
    return {f"layer {place}": list(row) for place, row in enumerate(zip(*cells, strict=True))}


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Returns each run's value of the settings that differ. Networks with different layers are given layer by layer."""
    documents = [run.file.config.model_dump(mode="json", exclude_none=True) for run in runs]
    outlines = [" → ".join(layer.type for layer in run.file.config.model.layers) for run in runs]
    layers = {}
    if len(set(outlines)) > 1:
        layers = _aligned_layers([run.file.config.model.layers for run in runs])
        for document, outline in zip(documents, outlines, strict=True):
            document["model"]["layers"] = outline
    flat = [dict(_flattened(document)) for document in documents]
    values = {key: [settings.get(key) for settings in flat] for one in flat for key in one}
    return layers | {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def _best(runs: Sequence[Run]) -> tuple[int | None, str]:
    """Returns the best run's place, if one run is ahead, and the split that decided.

    Validation decides where every run has it, since a choice made on the test set flatters the test score.
    """
    for split in ("validation", "test"):
        found = [run.record.metrics.get(split) or {} for run in runs]
        key = wording.headline_of(found[0])
        if len(runs) > 1 and all(own.get(key) is not None for own in found):
            scores = [own[key] * (-1 if key == "mae" else 1) for own in found]
            return scores.index(max(scores)) if scores.count(max(scores)) == 1 else None, split
    return None, ""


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
    return pages.short_name(setting) if isinstance(setting, str) else yaml_text.inline(setting)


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
    differing = differing_settings(runs)
    settings = [[key, *map(_cell, values)] for key, values in differing.items() if key != "model.layers"]
    best, split = _best(runs)
    if best is not None:
        notes.insert(0, f"★ {names[best]} has the best {split} score.")
    return Comparison(names, list(_results(runs)), settings, notes, best)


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
