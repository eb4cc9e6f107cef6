"""This module opens a run, or a config with hand-set weights, as the predictor that other commands use."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING

from nnlab.backend import load_backend
from nnlab.compute import BackendName, Compute, DeviceChoice, Threads
from nnlab.config.file import BUNDLED, ConfigFile, configs_in, load_config
from nnlab.config.sections import Task
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import load_dataset
from nnlab.errors import InputError
from nnlab.files import reading
from nnlab.inference.kinds import predictor_type
from nnlab.inference.models import KerasModel, OnnxModel
from nnlab.inference.predictor import Predictor
from nnlab.machine import thread_budget
from nnlab.model.ensemble import ensemble_plan, shared_count
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.preprocessing.tasks import AMOUNT_LOSSES
from nnlab.runs.folder import EXTENSION, ONNX_MODEL, Run, is_run, latest_runs, open_run
from nnlab.runs.own_data import load_own_data
from nnlab.shell import quote
from nnlab.training.checks import check_memory
from nnlab.workflows.summary import work_out

if TYPE_CHECKING:
    from nnlab.backend.network import Network


def _keras_model(
    file: ConfigFile, plan: Plan, preprocessor: Preprocessor, run: Run | None, compute: Compute
) -> KerasModel:
    head = preprocessor.head_for(plan, file.config.train, "the run" if run else "the data")
    if run and run.is_finished and run.record.members:
        recipe = file.config.train
        plan = ensemble_plan(plan, recipe.folds, shared_count(plan, recipe.fine_tuned_blocks))

    def load_network() -> "Network":
        saved = run.weights() if run else None
        backend = load_backend(compute.backend)
        with backend.select_device(compute, Threads(shards=thread_budget())).scope():
            network = backend.build_network(plan, file.config.train.seed, preprocessor.scaling, head)
        if saved:
            weights, origin = saved
            with reading(origin, "this run's weights"):
                network.set_weights(weights)
        return network

    return KerasModel(plan, head, compute.backend, load_network)


def _from_run(path: Path, compute: Compute) -> Predictor:
    run = open_run(path)
    run.check_files()
    file, preprocessor = run.file, run.record.preprocessing
    with file.locating():
        plan = make_plan(file.config.model.layers, preprocessor.model_shape)
        keras = _keras_model(file, plan, preprocessor, run, compute)
    if not run.is_finished:
        notice(f"{run.path} is unfinished; using its best weights so far. To finish it: {run.command('resume')}")

    elif is_run(run.path / EXTENSION):
        notice(f"Using the finished model of {run.path}. To finish its extension: {run.command('resume')}")
    onnx = None
    if ONNX_MODEL in run.record.checksums and compute.device != "gpu":
        onnx = OnnxModel(keras.plan, (run.path / ONNX_MODEL).read_bytes(), f"{run.path}/{ONNX_MODEL}")
    return predictor_type(preprocessor)(
        preprocessor,
        onnx or keras,
        keras.head,
        keras,
        file,
        run,
        lambda: load_own_data(run),
        run.linear_model,
        run.prediction_intervals(),
    )


def _preprocessor_without_data(plan: Plan, loss: str | None) -> Preprocessor:
    """Returns a preprocessor that takes inputs as they are. The last layer tells the task."""
    units, last = plan.output_shape[-1], plan.nodes[-1].layer.output_activation
    task: Task = "regression"
    are_amounts = last == "sigmoid" and units > 1 and loss in AMOUNT_LOSSES
    if not are_amounts and (last in ("softmax", "sigmoid", *STEP_ACTIVATIONS) or "entropy" in (loss or "")):
        task = "classification" if units == 1 or last in ("softmax", "linear") else "multilabel"
    count = max(units, 2) if task == "classification" else units
    names = tuple(f"y{index}" if task == "regression" else str(index) for index in range(count))
    target = Target(task=task, names=names, prior=(1 / count,) * count)
    return Preprocessor(inputs=ArrayEncoder(shape=plan.input_shape), model_shape=plan.input_shape, target=target)


def from_config(file: ConfigFile, device: DeviceChoice = "auto", backend: BackendName | None = None) -> Predictor:
    """Returns the network as it is before any training."""
    summary = work_out(file)
    config = file.with_absolute_paths(BUILT_IN).config
    with file.locating():
        check_memory(file, summary.plan, summary.train_examples)
        dataset = load_dataset(config) if config.data else None
        preprocessor = dataset.preprocessor if dataset else _preprocessor_without_data(summary.plan, config.train.loss)
        keras = _keras_model(file, summary.plan, preprocessor, None, Compute(device, backend))
    return predictor_type(preprocessor)(
        preprocessor, keras, keras.head, keras, file, None, lambda: dataset or load_dataset(config)
    )


def names_config(name: str | Path) -> bool:
    if Path(name).exists():
        return Path(name).is_file()
    return str(name) in (path.stem for path in configs_in(BUNDLED))


def open_trained(name: str | Path, device: DeviceChoice = "auto", backend: BackendName | None = None) -> Predictor:
    """Returns the predictor of a run folder, or of a config that sets all of its weights."""
    if not names_config(name):
        return _from_run(Path(name), Compute(device, backend))
    if Path(name).suffix.lower() not in ("", ".yaml", ".yml"):
        raise InputError(f"{name} is a file, but the first argument is the run folder, such as runs/fashion_cnn-1.")
    file = load_config(name)
    if any(node.stats.params and not node.layer.has_hand_set_weights for node in walk(work_out(file).plan.nodes)):
        advice = f"Train it first: nnlab train {quote(name)}"
        if runs := latest_runs(f"{glob.escape(file.name)}-*"):
            advice = f"Name the folder of one of its runs, such as {runs[0]}."
        raise InputError(f"{name} is a config, not a trained model. {advice}")
    return from_config(file, device, backend)
