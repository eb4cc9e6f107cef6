"""`nnlab summary`: the config's expectation, the formula and Keras's count must all agree."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from nnlab.config.expectations import Claim, claims, set_aside_outdated
from nnlab.config.file import BUNDLED, ConfigFile, configs_in
from nnlab.config.shapes import model_shape_for
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.errors import KeyPath, SettingError, dotted
from nnlab.model.frozen import unfrozen
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.preprocessing.tasks import TASKS, check_last_layers

_MAIN_CONFIGS = ("mnist_mlp", "fashion_cnn", "onehot_10_3_10", "softmax_toy")


@dataclass(frozen=True)
class Summary:
    file: ConfigFile
    plan: Plan
    train_examples: int | None
    keras_layers: dict[KeyPath, tuple[Shape, int]] | None = None
    keras_params: int | None = None

    @cached_property
    def claims(self) -> dict[KeyPath, Claim]:
        return claims(self.plan, self.file.config)

    def keras_agrees(self, node: Node) -> bool:
        return self.keras_layers is None or self.keras_layers[node.path] == (node.shape, node.all_params)

    @property
    def mismatches(self) -> list[str]:
        where = self.file.origin.where
        found = [f"{where(claim.path)}: {claim.complaint()}" for claim in self.claims.values() if claim.is_wrong]
        for node in walk(self.plan.nodes):
            if self.keras_layers and not self.keras_agrees(node):
                shape, params = self.keras_layers[node.path]
                found.append(
                    f"{where(node.path)}: {dotted(node.path)}: the formula gives {show_shape(node.shape)} and "
                    f"{node.all_params:,}, but Keras {show_shape(shape)} and {params:,}."
                )
        if self.keras_params not in (None, self.plan.params):
            found.append(f"The formulas add up to {self.plan.params:,}, but Keras counts {self.keras_params:,}.")
        return found

    @property
    def iterations(self) -> int | None:
        return self.train_examples and -(-self.train_examples // self.file.config.train.batch_size)

    @property
    def training_bytes(self) -> int:
        recipe = self.file.config.train
        batch_size = min(recipe.batch_size, self.train_examples or recipe.batch_size)
        plan = unfrozen(self.plan, recipe.fine_tune.blocks) if recipe.fine_tune else self.plan
        return plan.training_bytes(batch_size, recipe.optimizer.slots)

    def as_json(self) -> dict[str, Any]:
        stated = self.claims
        layers = [
            {
                "type": node.layer.type,
                "path": node.key,
                "shape": node.shape,
                "params": node.stats.params,
                "formula": node.stats.formula,
                "expected_params": stated[*node.path, "expect", "params"].expected,
                "expected_shape": stated[*node.path, "expect", "shape"].expected,
                "keras_params": self.keras_layers and self.keras_layers[node.path][1],
            }
            for node in walk(self.plan.nodes)
        ]
        return {
            "name": self.file.name,
            "params": self.plan.params,
            "ok": not self.mismatches,
            "trainable_params": self.plan.trainable_params,
            "expected_params": stated["model", "expect", "params"].expected,
            "keras_params": self.keras_params,
            "multiply_adds": self.plan.multiply_adds,
            "weight_bytes": self.plan.weight_bytes,
            "training_bytes": self.training_bytes,
            "iterations_per_epoch": self.iterations,
            "input": self.plan.input_shape,
            "layers": layers,
            "mismatches": self.mismatches,
        }


def main_configs_first(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: [*_MAIN_CONFIGS, Path(name).stem].index(Path(name).stem))


def default_configs() -> list[str]:
    return [str(path) for path in configs_in(Path("configs"))] or [path.stem for path in configs_in(BUNDLED)]


def _facts_of_data(file: ConfigFile) -> tuple[Shape, int | None]:
    """The model's input shape and the number of training examples. Files are read only if the shape needs it."""
    config, data = file.config, file.config.data
    if data and (facts := BUILT_IN.get(data.source)):
        shares = data.shares(bool(config.train.validated_setting), ["test"]).values()
        pool = facts.train * (len(data.classes) or len(facts.names)) // len(facts.names)
        examples = pool - sum(round(share * pool) for share in shares)
        return model_shape_for(config.model, facts.shape, data.source), min(examples, data.limit or examples)
    if file.origin.path.name == "config.yaml" and not file.origin.overrides:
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
    return dataset.preprocessor.model_shape, len(dataset.train)


def checked_plan(file: ConfigFile, input_shape: Shape, train_examples: int | None) -> Summary:
    file = set_aside_outdated(file, make_plan(file.config.model.layers, input_shape))
    return Summary(file, make_plan(file.config.model.layers, input_shape), train_examples)


def work_out(file: ConfigFile) -> Summary:
    """The hand calculation alone, which never loads Keras."""
    with file.locating():
        if file.config.model.layers[0].is_pretrained:
            from nnlab.training.backbone import with_architecture

            file = with_architecture(file)
        summary = checked_plan(file, *_facts_of_data(file))
        config = file.config
        if config.data and not summary.mismatches:
            check_last_layers(summary.plan)
            if facts := BUILT_IN.get(config.data.source):
                task = config.data.task or facts.task
                TASKS[task].objective(
                    summary.plan, config.train, config.data.classes or facts.names, config.data.source
                )
    return summary


def confirm(summary: Summary) -> Summary:
    """Builds the model in Keras, and adds Keras's own counts."""
    from nnlab.backend.network import keras_counts

    layers, total = keras_counts(summary.plan)
    return replace(summary, keras_layers=layers, keras_params=total)
