"""A run is a trained model with all that it knows of its data."""

from functools import cached_property
from pathlib import Path
from typing import Any

from nnlab.api import frames
from nnlab.api.notebook import run_html, run_text, showing_progress
from nnlab.api.reading import paths_in, read_examples, texts_in
from nnlab.compute import BackendName, DeviceChoice
from nnlab.errors import InputError, quoted, suggest
from nnlab.export.formats import FORMATS
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.heads.base import Metrics
from nnlab.runs.folder import open_run
from nnlab.workflows import audit, evaluate, explain, export, predict, refit, resume
from nnlab.workflows.trained import open_trained


class Run:
    def __init__(self, path: Path, device: DeviceChoice = "auto", backend: BackendName | None = None) -> None:
        self._folder = open_run(path.absolute())
        self.path = path
        self._device: DeviceChoice = device
        self._backend: BackendName | None = backend

    @cached_property
    def _predictor(self) -> Predictor:
        return open_trained(self._folder.home, self._device, self._backend)

    @property
    def metrics(self) -> dict[str, Metrics]:
        """These are the scores on the validation and test sets."""
        return self._folder.record.metrics

    def predict(self, data: Any, **reading: Any) -> Any:
        """Returns a frame with the columns of `nnlab predict -o`: pandas for a pandas frame, and otherwise polars.

        `data` is a frame, rows as dicts, an array, PIL images, or paths. `reading` takes settings such as skip_bad.
        """
        with showing_progress():
            predictor = self._predictor
            are_texts = predictor.preprocessor.inputs.takes_one_text and texts_in(data)
            if (paths := paths_in(data)) and not are_texts:
                predictions = predict.predict(predictor, predict.Wanted(paths, reading=reading))
            else:
                raw = read_examples(data, None, predictor.request(False, reading))
                predictions = predictor.predict([predictor.preprocessor.transform(raw)])
        return frames.predictions_like(data, predictions)

    def evaluate(self, data: Any = None, y: Any = None, *, include_training: bool = False, **reading: Any) -> Metrics:
        """Returns the metrics of `nnlab evaluate --json`, on the run's own test set if there is no `data`."""
        with showing_progress():
            predictor, paths = self._predictor, paths_in(data)
            if data is None or (len(paths) == 1 and y is None):
                return evaluate.evaluate(predictor, paths[0] if paths else None, reading, include_training)
            raw = read_examples(data, y, predictor.request(True, reading))
            if raw.labels is None and predictor.head.has_targets:
                raise InputError("Arrays and images need their targets: run.evaluate(x, y).")
            return evaluate.evaluate_examples(predictor, raw, include_training)

    def keras_model(self) -> Any:
        """Returns a new copy of the Keras model. For a table, it takes the features that `features` gives."""
        return self._predictor.keras.load_network().model

    def features(self, data: Any, **reading: Any) -> Any:
        """Returns examples that are in memory as the array that the Keras model takes."""
        raw = read_examples(data, None, self._predictor.request(False, reading))
        return self._predictor.preprocessor.transform(raw).x(slice(None))

    def explain(self) -> dict[str, Any]:
        """Returns what `nnlab explain --json` prints: each column's importance, and how the answer moves with it."""
        with showing_progress():
            return explain.explain(self._predictor).as_json(self._predictor.head)

    def audit(self) -> list[dict[str, Any]]:
        """Returns the labels that are most likely wrong, the likeliest first."""
        with showing_progress():
            return audit.audit(self._predictor).suspects

    def resume(self, *overrides: str) -> "Run":
        """Goes on with an interrupted run or, with "train.epochs=20", extends a finished one."""
        with showing_progress():
            resume.resume(self._folder.home, overrides, self._device, self._backend)
        self._folder = open_run(self._folder.home)
        vars(self).pop("_predictor", None)
        return self

    def refit(self, out: str | Path | None = None) -> "Run":
        """Trains the same recipe on all the rows, as a new run."""
        with showing_progress():
            run = refit.refit(self._folder.home, Path(out) if out else None, self._device, self._backend)
        return Run(run.path, self._device, self._backend)

    def export(self, format: str = "onnx", path: str | Path | None = None) -> Path:
        """Writes the model for use without nnlab, and returns its path."""
        if format not in FORMATS:
            raise InputError(f"There is no format {quoted(format)}. {suggest(format, FORMATS)}")
        with showing_progress():
            return export.export(self._predictor, format, Path(path) if path else None).path

    def __repr__(self) -> str:
        return run_text(self._folder, self.path)

    def _repr_html_(self) -> str:
        return run_html(self._folder, self.path)
