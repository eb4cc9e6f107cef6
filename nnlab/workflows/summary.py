"""`nnlab summary` checks that the config's expectation, the formula and Keras's count all agree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnlab.backend import load_backend
from nnlab.config.expectations import plan_for
from nnlab.config.file import BUNDLED, RUN_CONFIG, ConfigFile, configs_in, load_config
from nnlab.config.keras_files import is_keras_file
from nnlab.config.open_lengths import stand_in_shape
from nnlab.config.shapes import model_shape_for
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.errors import SettingError
from nnlab.model.layers.base import Shape
from nnlab.teaching.exercise import read_paper
from nnlab.teaching.marking import Marks, check
from nnlab.teaching.summary import Summary
from nnlab.training.checks import check_output

_MAIN_CONFIGS = ("mnist_mlp", "fashion_cnn", "onehot_10_3_10", "softmax_toy")


def main_configs_first(names: list[str]) -> list[str]:
    ranks = {name: rank for rank, name in enumerate(_MAIN_CONFIGS)}
    return sorted(names, key=lambda name: ranks.get(Path(name).stem, len(ranks)))


def default_configs() -> list[str]:
    return [str(path) for path in configs_in(Path("configs"))] or [path.stem for path in configs_in(BUNDLED)]


def _facts_of_data(file: ConfigFile) -> tuple[Shape, int | None]:
    """Returns the input shape and the number of training examples. Files are read only if the shape needs it."""
    config, data = file.config, file.config.data
    if data and data.source in BUILT_IN:
        facts = BUILT_IN[data.source]
        folds = config.train.folds
        shares = data.shares(bool(config.train.validated_setting), ["test"]).values() if folds == 1 else [1 / folds]
        pool = facts.train * (len(data.classes) or len(facts.names)) // len(facts.names)
        if data.all_rows:
            pool += facts.test * (len(data.classes) or len(facts.names)) // len(facts.names)
        examples = pool - sum(round(share * pool) for share in shares)
        return model_shape_for(config.model, facts.shape, data.source), min(examples, data.limit or examples)
    if file.origin.path.name == RUN_CONFIG and not file.origin.overrides:
        from nnlab.runs.folder import is_run, open_run  # NumPy would delay every other config's table.

        if is_run(file.origin.path.parent):
            record = open_run(file.origin.path.parent).record
            return record.preprocessing.model_shape, record.examples.get("train")
    if config.model.input:
        return config.model.input, data.limit if data else None
    if data is None:
        raise SettingError(("model",), "the input's shape is unknown. Add input: [28, 28, 1] or the like, or data.")
    from nnlab.data.dataset import load_dataset

    dataset = load_dataset(file.with_absolute_paths(BUILT_IN).config)
    return dataset.preprocessor.model_shape, len(dataset.of_member(0).train)


def _has_data(file: ConfigFile) -> bool:
    return file.config.data is not None and not file.absent_data_set


def load_network(name: str | Path, overrides: Sequence[str] = ()) -> ConfigFile:
    """Loads a config or, if the name is that of a Keras file, the config that `nnlab import` would write."""
    if not is_keras_file(name):
        return load_config(name, overrides)
    from nnlab.workflows.keras_import import read_keras_file

    found = read_keras_file(Path(name), overrides)
    for note in found.notes:
        notice(note)
    return found.file


def work_out(file: ConfigFile) -> Summary:
    """Makes the hand calculation alone, which never loads Keras."""
    with file.locating():
        if file.config.model.layers[0].is_pretrained:
            from nnlab.training.backbone import with_architecture

            file = with_architecture(file)
        if file.open_input and not _has_data(file):
            summary = Summary(
                *plan_for(file, stand_in_shape(file.config.model, file.open_input)), None, has_stand_in=True
            )
        else:
            input_shape, train_examples = _facts_of_data(file)
            summary = Summary(*plan_for(file, input_shape), train_examples)
        if file.config.data and not summary.mismatches:
            check_output(summary.plan, file.config)
    return summary


def check_exercise(name: str | Path) -> Marks:
    """Says which of a student's answers are right, wrong or missing."""
    paper = read_paper(name)
    return check(paper, work_out(paper.file))


def confirm(summary: Summary) -> Summary:
    """Builds the model in Keras, and adds Keras's own counts."""
    layers, total = load_backend().count(summary.plan)
    return replace(summary, keras_layers=layers, keras_params=total)
