"""Takes the arguments of Keras's `compile` and `fit`, or says where they belong here."""

from typing import Any

from nnlab.config.recipe import SGD, Adam, Augment, EarlyStopping, Recipe
from nnlab.config.respelling.draft import Draft
from nnlab.config.respelling.layers import bare_name
from nnlab.config.sections import Config, Data, Model
from nnlab.errors import KeyPath, SettingError, dotted, quoted
from nnlab.settings import Settings, spelling

_OPTIMIZER, _LOSS = ("train", "optimizer"), ("train", "loss")
_REPORTED = (
    "accuracy", "acc", "binaryaccuracy", "categoricalaccuracy", "sparsecategoricalaccuracy", "precision", "recall",
    "f1score", "auc", "mae", "meanabsoluteerror", "mse", "meansquarederror", "rmse", "rootmeansquarederror", "r2score",
)  # fmt: skip
_SECTIONS: dict[KeyPath, type[Settings]] = {(): Config, ("model",): Model, ("train",): Recipe, ("data",): Data}
_INNER: list[tuple[KeyPath, type[Settings]]] = [
    (_OPTIMIZER, SGD),
    (_OPTIMIZER, Adam),
    (("train", "early_stopping"), EarlyStopping),
    (("train", "augment"), Augment),
]
_PLACES = {"lr": "train.optimizer.learning_rate", "validation_split": "data.validation"}
_ADVICE = {
    "compile": "Put the optimizer and the loss under train.",
    "fit": "Put epochs and batch_size under train.",
    "metrics": "Remove it: nnlab reports the usual metrics of the task.",
    "callbacks": "Use train.early_stopping and train.schedule. Checkpoints are always saved.",
    "validation_data": "Write its path as data.validation.",
    "steps_per_epoch": "Remove it: an epoch is one pass over the examples, whose number data.limit can lower.",
    "shuffle": "Remove it: the examples are always shuffled.",
}


def _respell_optimizer(draft: Draft, train: dict[str, Any]) -> None:
    loose = [key for key in ("learning_rate", "lr") if key in train]
    if (loose or draft.learning_rate) and not isinstance(train.get("optimizer"), dict):
        train["optimizer"] = {"type": train.get("optimizer") or "Adam"}
    if "lr" in draft.section(_OPTIMIZER):
        draft.move((*_OPTIMIZER, "lr"), (*_OPTIMIZER, "learning_rate"))
    for key in loose:
        draft.learning_rate = train[key]
        draft.move(("train", key), (*_OPTIMIZER, "learning_rate"))
    if draft.learning_rate:
        draft.section(_OPTIMIZER).setdefault("learning_rate", draft.learning_rate)


def _respell_early_stopping(stopping: dict[str, Any]) -> None:
    if stopping.get("monitor") in ("val_loss", "val_accuracy"):
        stopping["monitor"] = stopping["monitor"].removeprefix("val_")
    if str(stopping.get("restore_best_weights")).casefold() == "true":
        del stopping["restore_best_weights"]


def _respell_loss(draft: Draft) -> None:
    if not isinstance(loss := draft.get(_LOSS), dict):
        return
    # The loss is always computed from logits, whether or not the last layer has its activation.
    if str(loss.pop("from_logits", True)).casefold() not in ("true", "false"):
        raise SettingError((*_LOSS, "from_logits"), "expected true or false.")
    if "label_smoothing" in loss:
        draft.move((*_LOSS, "label_smoothing"), ("train", "label_smoothing"))
    if others := [key for key in loss if key not in ("type", "name")]:
        problem = f"a loss takes only type, from_logits and label_smoothing here. Remove {quoted(others[0])}."
        raise SettingError((*_LOSS, others[0]), problem)
    draft.put(_LOSS, loss.get("type", loss.get("name")))


def _drop_what_always_holds(train: dict[str, Any]) -> None:
    train.pop("verbose", None)
    if str(train.get("shuffle")).casefold() == "true":
        del train["shuffle"]
    metrics = train.pop("metrics", None) or []
    for metric in metrics if isinstance(metrics, list) else [metrics]:
        if spelling(str(metric).removesuffix("()").rpartition(".")[2]) not in _REPORTED:
            problem = f"nnlab reports the usual metrics of the task, and {quoted(metric)} is not one. Remove it."
            raise SettingError(("train", "metrics"), problem)


def respell_training(draft: Draft) -> None:
    train = draft.section(("train",))
    _respell_optimizer(draft, train)
    _respell_loss(draft)
    _respell_early_stopping(draft.section(("train", "early_stopping")))
    for path in (_LOSS, _OPTIMIZER, (*_OPTIMIZER, "type")):
        if isinstance(name := draft.get(path), str):
            draft.put(path, bare_name(name))
    _drop_what_always_holds(train)
    if isinstance(data := draft.document.get("data"), str) and "validation_split" in train:
        draft.document["data"] = {"source": data}
    for holder in ("train", "data"):
        if "validation_split" in draft.section((holder,)) and draft.section(("data",)):
            draft.move((holder, "validation_split"), ("data", "validation"))


def _place_of(key: str) -> str | None:
    homes = (path for path, section in [*_SECTIONS.items(), *_INNER] if key in section.model_fields and key != "type")
    return _PLACES.get(key) or next((dotted((*path, key)) for path in homes), None)


def _how_to_move(place: str) -> str:
    *parents, _ = place.split(".")
    return f'Move it to {place}, indented under "{parents[-1]}:"' if parents else "Remove the spaces in front of it"


def point_to_places(draft: Draft) -> None:
    """Refuses a setting that stands in the wrong section, and names the right one."""
    for path, section in _SECTIONS.items():
        for key in draft.section(path):
            # A validation_split waits for its data, which an override may yet give.
            if key in section.model_fields or (*path, key) == ("train", "validation_split"):
                continue
            if key in _ADVICE:
                raise SettingError((*path, key), f"nnlab has no such setting. {_ADVICE[key]}")
            if place := _place_of(key):
                way = f"Write {place}=… instead" if draft.is_overriding else _how_to_move(place)
                raise SettingError((*path, key), f"this setting belongs elsewhere. {way}.")
