"""The arguments of `compile` and `fit` become the `train` and `data` sections. A note names each that cannot."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import ValidationError

from nnlab.config import messages
from nnlab.config.recipe import Optimizer, Recipe
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.teaching.keras_in.arrays import Array
from nnlab.teaching.keras_in.layers import written
from nnlab.teaching.keras_in.signatures import is_usual
from nnlab.teaching.keras_in.values import Made, Model, Refusal, as_list, is_number

_OPTIMIZERS = {
    kind.casefold(): (kind, member)
    for member in get_args(Optimizer)
    for kind in get_args(member.model_fields["type"].annotation)
}
_LOSSES = {
    "meansquarederror": "mse", "meanabsoluteerror": "mae", "categoricalcrossentropy": "categorical_crossentropy",
    "sparsecategoricalcrossentropy": "sparse_categorical_crossentropy", "binarycrossentropy": "binary_crossentropy",
}  # fmt: skip
_ONLY_REPORTING = ("metrics", "weighted_metrics", "steps_per_execution", "run_eagerly", "validation_batch_size")
_WATCHERS = ("ModelCheckpoint", "TensorBoard", "CSVLogger", "History", "ProgbarLogger", "TerminateOnNaN")
_MONITORS = {"val_loss": "loss", "val_accuracy": "accuracy", "val_acc": "accuracy"}


class Training:
    def __init__(self, model: Model) -> None:
        self.train: dict[str, Any] = {}
        self.data: dict[str, Any] = {}
        self.places: dict[tuple[str, str], str] = {}
        self.notes: list[str] = []
        self.takes_logits = False
        self.images: Array | None = None
        """The model is fitted on this array of one of Keras's own sets."""
        self._steps: int | None = None
        if model.fitted:
            self._fit(model.fitted)
        if model.compiled:
            self._compile(model.compiled)

    def leave_out(self, place: str, what: str, reason: str = "nnlab has no such setting") -> None:
        self.notes.append(f"{place}: {what} is left out, since {reason}.")

    @contextmanager
    def _reading(self, what: str, place: str) -> Iterator[None]:
        try:
            yield
        except (Refusal, TypeError, KeyError, ArithmeticError):
            self.leave_out(place, what, "nnlab cannot work it out without running the script")

    def set(self, key: str, value: Any, place: str) -> None:
        try:
            Recipe.model_validate({key: value})
        except ValidationError as failure:
            problem = messages.explain(failure, {key: value})[0][1]
            self.notes.append(f"{place}: this setting is left out. train.{problem}")
        else:
            self.train[key], self.places["train", key] = value, place

    def _leave_out_rest(self, made: Made, *taken: str) -> None:
        for key, value in made.arguments.items():
            if key not in (*taken, "name") and not is_usual(key, value):
                self.leave_out(made.place, f"{made.kind}'s {key}")

    def _fit(self, fit: Made) -> None:
        given = fit.arguments
        x, y = given.get("x"), given.get("y")
        if isinstance(x, Array) and x.is_images:
            self.images, self.data["source"] = x, x.source
        if y is not None and (y is x or (isinstance(y, Array) and y.is_images)):
            self.data["task"] = "reconstruction"
            if isinstance(y, Array) and isinstance(x, Array) and x.scale != y.scale:
                self.leave_out(fit.place, "the change to the inputs", "it is not a layer. For noise, add GaussianNoise")
        for key, default in (("epochs", 1), ("batch_size", None)):
            with self._reading(key, fit.place):
                if value := written(given.get(key, default), fit.place):
                    self.set(key, value, fit.place)
        self._validation(fit)
        with self._reading("class_weight", fit.place):
            if weights := written(given.get("class_weight"), fit.place):
                names = dict(enumerate(BUILT_IN[self.images.source].names)) if self.images else {}
                self.set("class_weight", {names.get(key, str(key)): weights[key] for key in weights}, fit.place)
        for callback in as_list(given.get("callbacks") or []):
            if isinstance(callback, Made) and callback.kind == "EarlyStopping":
                with self._reading("EarlyStopping", callback.place):
                    self._early_stopping(callback)
            elif not isinstance(callback, Made) or callback.kind not in _WATCHERS:
                self.leave_out(fit.place, f"the callback {getattr(callback, 'kind', 'of your own')}")
        taken = ("x", "y", "epochs", "batch_size", "validation_split", "validation_data", "class_weight", "callbacks")
        self._leave_out_rest(fit, *taken, *_ONLY_REPORTING)

    def _validation(self, fit: Made) -> None:
        share, held_out = fit.arguments.get("validation_split") or 0, fit.arguments.get("validation_data")
        if not is_number(share) or not 0 <= share < 1:
            self.leave_out(fit.place, "validation_split", "it is not a plain number below 1")
            share = 0
        count = self.images.shape[0] if self.images and self.images.shape else None
        if self.images and count:
            whole = BUILT_IN[self.images.source].train
            own = as_list(held_out)[0] if held_out else None
            if isinstance(own, Array) and own.shape and 0 < own.shape[0] <= whole - count:
                share, held_out = own.shape[0] / whole, None
                unused = whole - count - own.shape[0]
            else:
                unused, count = whole - count, int(count * (1 - share))
            if unused > 0 and count:
                self.data["limit"] = count
            self._steps = self.train.get("epochs", 1) * math.ceil(count / int(self.train.get("batch_size", 32)))
        if held_out is not None:
            self.leave_out(fit.place, "validation_data", "a config names a share or a file, as data.validation")
        if share:
            self.data["validation"] = float(f"{share:.6g}")
        self.places |= {("data", key): fit.place for key in self.data}

    def _early_stopping(self, callback: Made) -> None:
        given = {key: written(value, callback.place) for key, value in callback.arguments.items()}
        # Keras's default of 0 stops at the first epoch that is no better, as 1 does.
        section = {"patience": given.get("patience") or 1}
        monitor = given.get("monitor", "val_loss")
        if monitor not in _MONITORS:
            self.leave_out(callback.place, f"monitor={monitor!r}", "nnlab watches the validation loss or accuracy")
        elif _MONITORS[monitor] != "loss":
            section["monitor"] = _MONITORS[monitor]
        if given.get("min_delta"):
            section["min_delta"] = given["min_delta"]
        if not given.get("restore_best_weights"):
            self.notes.append(f"{callback.place}: nnlab keeps the best epoch's weights, and this script the last's.")
        self.set("early_stopping", section, callback.place)
        self._leave_out_rest(callback, "patience", "monitor", "min_delta", "restore_best_weights")

    def _compile(self, call: Made) -> None:
        with self._reading("the optimizer", call.place):
            self._optimizer(call.arguments.get("optimizer", "rmsprop"), call.place)
        with self._reading("the loss", call.place):
            first, *others = as_list(call.arguments.get("loss")) or [None]
            if any(written(other, call.place) != written(first, call.place) for other in others):
                self.leave_out(call.place, "the loss of each further output", "nnlab has one loss for all")
            self._loss(first, call.place)
        self._leave_out_rest(call, "optimizer", "loss", "loss_weights", *_ONLY_REPORTING)

    def _loss(self, loss: Any, place: str) -> None:
        if loss is None:
            return
        if isinstance(loss, Made):
            self.takes_logits = bool(written(loss.arguments.get("from_logits"), loss.place))
            if smoothing := written(loss.arguments.get("label_smoothing"), loss.place):
                self.set("label_smoothing", smoothing, loss.place)
            self._leave_out_rest(loss, "from_logits", "label_smoothing", "fn")
        name = loss.kind if isinstance(loss, Made) else str(written(loss, place))
        self.set("loss", _LOSSES.get(name.replace("_", "").casefold(), name.casefold()), place)

    def _optimizer(self, optimizer: Any, place: str) -> None:
        made = optimizer if isinstance(optimizer, Made) else Made(str(written(optimizer, place)), {}, place)
        if made.kind.casefold() not in _OPTIMIZERS:
            self.leave_out(made.place, f"the optimizer {made.kind}", "nnlab lacks it; the config trains with Adam")
            return
        kind, member = _OPTIMIZERS[made.kind.casefold()]
        given = {"learning_rate" if key == "lr" else key: value for key, value in made.arguments.items()}
        section = {"type": kind}
        for key in [key for key in member.model_fields if key in given and key != "type"]:
            with self._reading(f"{kind}'s {key}", made.place):
                value = self._schedule(given[key]) if isinstance(given[key], Made) else written(given[key], made.place)
                if value is not None and value != member.model_fields[key].default:
                    section[key] = value
        self.set("optimizer", section if len(section) > 1 else kind, made.place)
        self._leave_out_rest(made, "lr", *member.model_fields)

    def _schedule(self, schedule: Made) -> Any:
        """Sets the schedule, and returns its highest learning rate."""
        given, place = schedule.arguments, schedule.place
        rate = given.get("warmup_target") or given.get("initial_learning_rate")
        with self._reading(f"the schedule {schedule.kind}", place):
            if schedule.kind == "ExponentialDecay":
                section = {key: written(given[key], place) for key in ("decay_rate", "decay_steps")}
                section |= {"staircase": True} if written(given.get("staircase"), place) else {}
                self.set("schedule", {"type": "exponential"} | section, place)
            elif schedule.kind == "CosineDecay":
                self.set("schedule", "cosine", place)
                steps, warmup = given.get("decay_steps"), given.get("warmup_steps", 0)
                if given.get("warmup_target") and warmup:
                    self.set("schedule", {"type": "cosine", "warmup": round(warmup / (warmup + steps), 4)}, place)
                if not is_number(steps) or steps + warmup != self._steps:
                    self.leave_out(place, "decay_steps", "nnlab's cosine always ends with the last epoch")
                taken = ("initial_learning_rate", "decay_steps", "warmup_target", "warmup_steps")
                self._leave_out_rest(schedule, *taken)
            else:
                self.leave_out(place, f"the schedule {schedule.kind}")
        return written(rate, place)

    def augment(self, layer: Made, shape: Any) -> None:
        """Takes a layer such as RandomFlip as a setting of train.augment."""
        given, changes = layer.arguments, dict[str, Any]()
        with self._reading(layer.kind, layer.place):
            factors = as_list(written(given.get("factor", given.get("height_factor", 0)), layer.place))
            factor = max(map(abs, factors))
            if layer.kind == "RandomFlip":
                if (mode := given.get("mode")) != "horizontal":
                    self.leave_out(layer.place, "the vertical flip")
                changes = {} if mode == "vertical" else {"flip": True}
            elif layer.kind == "RandomRotation":
                changes = {"rotation": round(min(360 * factor, 180), 3)}
            elif layer.kind in ("RandomZoom", "RandomErasing"):
                changes = {layer.kind.removeprefix("Random").lower(): factor}
            elif layer.kind == "RandomTranslation":
                changes = {"shift": round(factor * shape[0])}
            else:
                self.leave_out(layer.place, layer.kind)
        if changes:
            self.set("augment", self.train.get("augment", {}) | changes, layer.place)
            self.notes.append(f"{layer.place}: {layer.kind} becomes train.augment, which fills edges in its own way.")
