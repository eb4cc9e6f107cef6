"""This is nnlab's Python interface. Its names are also those of the package itself, as in `nnlab.fit`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnlab.api.notebook import SummaryView, showing_progress
from nnlab.api.run import Run
from nnlab.api.saving import save_examples
from nnlab.compute import BackendName, DeviceChoice
from nnlab.config import yaml_text
from nnlab.config.file import data_from_options, load_config
from nnlab.runs.folder import RUNS
from nnlab.workflows import init as init_workflow
from nnlab.workflows import summary as summary_workflow
from nnlab.workflows import train as train_workflow

__all__ = ["Run", "fit", "load", "summary", "train"]

Overrides = Sequence[str] | Mapping[str, Any]


def _as_texts(overrides: Overrides) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={yaml_text.inline(value)}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides)


def fit(
    data: Any,
    y: Any = None,
    *,
    target: str | Sequence[str] = (),
    overrides: Overrides = (),
    name: str | None = None,
    out: str | Path | None = None,
    size: int | None = None,
    backbone: str | None = None,
    fine_tune: bool = False,
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
    **settings: Any,
) -> Run:
    """Chooses a network for the data and trains it, as `nnlab init` and then `nnlab train` do.

    `data` is a path, a pandas or polars frame, an array, or a list of images. The targets are the `target` column
    or columns, or else `y`. Further `settings` are those of a config's data section, such as ignore or time.
    """
    run_folder = Path(out) if out else None
    with showing_progress(), tempfile.TemporaryDirectory() as scratch:
        saved, own_name = save_examples(data, y, (run_folder.parent if run_folder else RUNS) / "data")
        paths = {key: str(value) for key, value in settings.items() if isinstance(value, Path)}
        section = data_from_options({"target": target} | settings | paths | saved)
        config = Path(scratch, "config-from-init.yaml")
        init_workflow.init(section, config, size, backbone, fine_tune)
        # init writes only the settings that it has options for.
        others = section.model_dump(mode="json", include=set(settings) - init_workflow.SETTINGS)
        texts = [*_as_texts({f"data.{key}": value for key, value in others.items()}), *_as_texts(overrides)]
        file = replace(load_config(config, texts), given_name=Path(name or own_name).name)
        return Run(train_workflow.train(file, run_folder, device, backend).path, device, backend)


def train(
    config: str | Path,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
    gpus: int = 1,
) -> Run:
    """Trains a config file or a shipped config. Overrides are ["train.epochs=2"], or {"train.epochs": 2}."""
    with showing_progress():
        file = load_config(config, _as_texts(overrides))
        return Run(train_workflow.train(file, Path(out) if out else None, device, backend, gpus).path, device, backend)


def load(path: str | Path, *, device: DeviceChoice = "auto", backend: BackendName | None = None) -> Run:
    return Run(Path(path), device, backend)


def summary(config: str | Path, overrides: Overrides = ()) -> SummaryView:
    """Works out each layer's shape and parameters, and checks them against the config's expectations and Keras."""
    with showing_progress():
        worked = summary_workflow.work_out(summary_workflow.load_network(config, _as_texts(overrides)))
        return SummaryView(summary_workflow.confirm(worked))
