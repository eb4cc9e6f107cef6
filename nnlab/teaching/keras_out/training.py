"""A recipe is written as the calls of `compile`, `fit` and `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nnlab.config.recipe import ExponentialDecay, Recipe
from nnlab.config.sections import Task
from nnlab.model.layers.catalogue import Output
from nnlab.model.plan import Plan, walk
from nnlab.preprocessing.tasks import Objective
from nnlab.teaching.keras_out.code import Code, Examples, call, comment, literal, statement
from nnlab.teaching.keras_out.model import changed_settings, named_inputs


@dataclass(frozen=True)
class Goal:
    """A goal says what the network is to learn."""

    task: Task
    objective: Objective
    names: Sequence[str] = ()

    @property
    def picks_among_units(self) -> bool:
        return self.task == "classification" and self.objective.units > 1

    @property
    def has_accuracy(self) -> bool:
        return self.task in ("classification", "multilabel")

    def needs_one_hot(self, recipe: Recipe) -> bool:
        return self.picks_among_units and (self.objective.loss != "cross_entropy" or bool(recipe.label_smoothing))


class TrainingCode:
    def __init__(self, plan: Plan, recipe: Recipe, goal: Goal, examples: Examples) -> None:
        self.plan, self.recipe, self.goal, self.examples = plan, recipe, goal, examples
        self.outputs = [node.layer for node in walk(plan.nodes) if isinstance(node.layer, Output)]
        self.gives_logits = not plan.nodes[-1].layer.logit_activation

    def _for_each_output(self, value: Any) -> Any:
        return [value] * (1 + len(self.outputs)) if self.outputs else value

    def _inputs(self, name: str) -> Any:
        parts = []
        for layer in named_inputs(self.plan):
            rest = f"{layer.from_feature}:"
            columns = literal(list(layer.features)) if layer.from_feature is None else rest
            if layer.features and layer.from_feature is not None:
                columns = f"np.r_[{literal(list(layer.features))}, {rest}{name}.shape[1]]"
            parts.append(Code(f"{name}[:, {columns}]"))
        return parts if len(parts) > 1 else parts[0] if parts else Code(name)

    def _pair(self, split: str) -> tuple[Any, ...]:
        if self.examples.is_batched:
            return (Code(f"{split}_data"),)
        target = Code(f"x_{split}" if self.goal.task == "reconstruction" else f"y_{split}")
        if self.goal.task == "reconstruction" and self.plan.output_shape != self.plan.input_shape:
            target = call(f"{target}.reshape", -1, *self.plan.output_shape)
        if self.goal.task == "reconstruction" and self.examples.white != 1:
            target = Code(f"{target} / {self.examples.white:g}")
        return self._inputs(f"x_{split}"), self._for_each_output(target)

    @property
    def training_inputs(self) -> str:
        return literal(self._pair("train")[0])

    def _schedule(self) -> tuple[list[str], Any]:
        recipe, schedule, rate = self.recipe, self.recipe.schedule, self.recipe.optimizer.learning_rate
        share = self.examples.validation_share
        count = f"int(len(x_train) * {1 - share:g})" if share else "len(x_train)"
        steps = "len(train_data)" if self.examples.is_batched else f"math.ceil({count} / {recipe.batch_size})"
        start = "schedule = keras.optimizers.schedules."
        if isinstance(schedule, ExponentialDecay):
            own = {"decay_steps": schedule.decay_steps or Code(steps), "decay_rate": schedule.decay_rate}
            own |= {"staircase": True} if schedule.staircase else {}
            return statement(f"{start}ExponentialDecay", rate, **own), Code("schedule")
        if schedule.type == "constant" and not schedule.warmup:
            return [], rate
        warmup = (0.25 if schedule.type == "one_cycle" else 0) if schedule.warmup is None else schedule.warmup
        lines = [f"steps = {recipe.epochs} * {steps}"]
        if not warmup:
            kind, own = (
                ("CosineDecay", {}) if schedule.type == "cosine" else ("PolynomialDecay", {"end_learning_rate": 0})
            )
            return [*lines, *statement(f"{start}{kind}", rate, decay_steps=Code("steps"), **own)], Code("schedule")
        own = {"decay_steps": Code("steps - warmup"), "warmup_target": rate, "warmup_steps": Code("warmup")}
        own |= {"alpha": 1.0} if schedule.type == "constant" else {}
        lines += [f"warmup = int({warmup} * steps)", *statement(f"{start}CosineDecay", 0.0, **own)]
        return lines, Code("schedule")

    def _loss(self) -> Any:
        objective = self.goal.objective
        if objective.loss == "cross_entropy_of_probabilities":
            return "binary_crossentropy"
        if objective.loss != "cross_entropy":
            return "mse" if objective.loss == "perceptron" else objective.loss
        kind, name = "BinaryCrossentropy", "binary_crossentropy"
        if self.goal.needs_one_hot(self.recipe):
            kind, name = "CategoricalCrossentropy", "categorical_crossentropy"
        elif self.goal.picks_among_units:
            kind, name = "SparseCategoricalCrossentropy", "sparse_categorical_crossentropy"
        own = {"from_logits": self.gives_logits, "label_smoothing": self.recipe.label_smoothing}
        own = {key: value for key, value in own.items() if value}
        return call(f"keras.losses.{kind}", **own) if own else name

    def _metric(self) -> Any:
        if not self.goal.has_accuracy:
            return "mae"
        if self.goal.picks_among_units or (self.goal.task == "classification" and not self.gives_logits):
            return "accuracy"
        return call("keras.metrics.BinaryAccuracy", name="accuracy", threshold=0.0 if self.gives_logits else 0.5)

    def compile_lines(self, knows_steps: bool = True) -> list[str]:
        optimizer = self.recipe.update_rule
        lines, rate = self._schedule() if knows_steps else ([], optimizer.learning_rate)
        own = changed_settings(optimizer) | ({"learning_rate": rate} if lines else {})
        if own.pop("convolutions", False):
            lines = [*lines, "# Keras's Muon leaves convolutions to AdamW, so this needs more epochs than in nnlab."]
        settings = {
            "optimizer": call(f"keras.optimizers.{optimizer.type}", **own) if own else optimizer.type.lower(),
            "loss": self._for_each_output(self._loss()),
            "metrics": self._for_each_output([self._metric()]) if self.outputs else [self._metric()],
        }
        if self.outputs:
            settings["loss_weights"] = [1.0, *(output.loss_weight for output in self.outputs)]
        return [*lines, *statement("model.compile", **settings)]

    def _class_weight(self) -> tuple[list[str], Any]:
        weights = self.recipe.class_weight
        if isinstance(weights, dict):
            folded = {name.casefold(): weight for name, weight in weights.items()}
            return [], {index: folded.get(name.casefold(), 1.0) for index, name in enumerate(self.goal.names)}
        labels = "y_train"
        if self.examples.is_batched:
            labels = "np.concatenate([labels for _, labels in train_data])"
        labels += ".argmax(axis=1)" if self.goal.needs_one_hot(self.recipe) else ".astype(int).ravel()"
        lines = [*comment("A class weighs the more, the rarer it is."), f"counts = np.bincount({labels})"]
        return lines, Code("dict(enumerate(counts.mean() / counts))")

    def fit_lines(self) -> list[str]:
        recipe, lines = self.recipe, list[str]()
        settings: dict[str, Any] = {"epochs": recipe.epochs}
        if not self.examples.is_batched:
            settings["batch_size"] = recipe.batch_size
        if self.examples.has_own_validation:
            pair = self._pair("validation")
            settings["validation_data"] = pair if len(pair) > 1 else pair[0]
        elif self.examples.validation_share:
            settings["validation_split"] = self.examples.validation_share
        if recipe.class_weight and not self.outputs:
            lines, settings["class_weight"] = self._class_weight()
        if (stopping := recipe.early_stopping) and settings.keys() & {"validation_data", "validation_split"}:
            monitor = "val_loss" if self.outputs else f"val_{stopping.monitor}"
            own = {"monitor": monitor, "patience": stopping.patience, "restore_best_weights": True}
            own |= {"min_delta": stopping.min_delta} if stopping.min_delta else {}
            lines += statement("early_stopping = keras.callbacks.EarlyStopping", **own)
            settings["callbacks"] = [Code("early_stopping")]
        return [*lines, *statement("model.fit", *self._pair("train"), **settings, verbose=2)]

    def evaluate_lines(self) -> list[str]:
        if self.outputs:
            return [
                *statement("scores = model.evaluate", *self._pair("test"), return_dict=True, verbose=0),
                "print(scores)",
            ]
        metric, words = ("accuracy", "accuracy") if self.goal.has_accuracy else ("mae", "mean absolute error")
        lines = statement(f"test_loss, test_{metric} = model.evaluate", *self._pair("test"), verbose=0)
        return [*lines, f'print(f"Test loss {{test_loss:.4f}}, {words} {{test_{metric}:.4f}}")']

    def perceptron_lines(self) -> list[str]:
        """Keras has no such optimizer, so the script applies the rule itself."""
        rate, size = self.recipe.optimizer.learning_rate, self.recipe.batch_size
        has_bias = dict(next(node.layer for node in self.plan.nodes if node.trainable_params))["use_bias"]
        return [
            "(dense,) = [layer for layer in model.layers if layer.trainable_weights]",
            "features = keras.Model(model.inputs[0], dense.input)",
            "inputs, targets = features.predict(x_train, verbose=0), y_train.reshape(len(y_train), -1)",
            "kernel, bias = dense.get_weights()" if has_bias else "kernel, bias = dense.get_weights()[0], 0",
            f"for epoch in range({self.recipe.epochs}):",
            "    order = np.random.permutation(len(inputs))",
            f"    for rows in np.split(order, range({size}, len(order), {size})):",
            "        error = targets[rows] - (inputs[rows] @ kernel + bias > 0)",
            f"        kernel += {rate} * inputs[rows].T @ error / len(rows)",
            *([f"        bias += {rate} * error.mean(axis=0)"] if has_bias else []),
            f"dense.set_weights([{'kernel, bias' if has_bias else 'kernel'}])",
        ]
