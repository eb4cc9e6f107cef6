"""A config's `data` section becomes training, validation and test examples."""

from dataclasses import dataclass

import numpy as np

from nnlab.config.sections import Config, Data, Model, data_of
from nnlab.config.shapes import model_shape_for
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import absence_of, read_source, read_split
from nnlab.data.splits import partition
from nnlab.errors import InputError, SettingError
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.labels import check_classes_exist, task_for
from nnlab.preprocessing.preprocessor import HEADS, Preprocessor
from nnlab.preprocessing.raw import Raw, RawSplits


@dataclass(frozen=True)
class Dataset:
    train: Examples
    validation: Examples | None
    test: Examples | None
    preprocessor: Preprocessor
    hint_for_units: str = ""

    @property
    def splits(self) -> dict[str, Examples]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {split: examples for split, examples in named.items() if examples}

    def fingerprint(self) -> dict[str, str]:
        return {split: examples.fingerprint() for split, examples in self.splits.items()}


def _read_splits(data: Data, request: ReadRequest) -> RawSplits:
    for key in ("source", "validation", "test", "images"):
        if isinstance(source := getattr(data, key), str) and (problem := absence_of(source)):
            raise SettingError(("data", key), problem)
    splits = read_source(data.source, request)
    if "train" not in splits:
        raise InputError(f"{data.source} has no training part, only {' and '.join(splits)}.")
    for split, setting in (("validation", data.validation), ("test", data.test)):
        if isinstance(setting, str):
            splits[split] = read_split(setting, request.with_encoder(splits["train"].encoder), split)
        elif setting is not None:
            splits.pop(split, None)
    return splits


def _fit_encoder(raw: Raw, rows: np.ndarray, model: Model) -> Encoder:
    if vocabulary_size := model.layers[0].vocabulary_size:
        return raw.encoder.for_tokens(vocabulary_size)
    return raw.encoder.fit(raw, rows, standardize=not model.has_hand_set_weights)


def load_dataset(
    config: Config, known: Preprocessor | None = None, borrowed: Preprocessor | None = None, must_validate: bool = False
) -> Dataset:
    """Reads, splits and encodes the data. With a run's `known` preprocessor, nothing is fitted again.

    With a `borrowed` one, inputs are prepared as its run's layers learnt to take them.
    """
    data, model = data_of(config), config.model
    as_they_are = model.has_hand_set_weights or (data.source in BUILT_IN and BUILT_IN[data.source].is_toy)
    given = known or borrowed
    if must_validate and not data.validation:
        data = data.model_copy(update={"validation": None})
    encoder = given.inputs.for_training_data() if given else None
    splits = _read_splits(data, ReadRequest(data, encoder, model.input, for_backbone=model.layers[0].is_pretrained))
    pool = splits["train"]

    units = next((layer.unit_count for layer in reversed(model.layers) if layer.unit_count), None)
    task = known.target.task if known else data.task or task_for(pool, model, config.train.loss)
    names = known.target.names if known else HEADS[task].find_names(pool, units)
    check_classes_exist(data.classes, names)
    targets = {split: HEADS[task].encode(raw, names) for split, raw in splits.items()}
    chosen = partition(splits, HEADS[task].strata(targets["train"]), data, config.train, must_validate)

    train_rows = chosen["train"][1]
    inputs = given.inputs if given else _fit_encoder(pool, train_rows, model)
    shape = known.model_shape if known else model_shape_for(model, inputs.shape, data.source)
    stores = {split: inputs.transform(raw) for split, raw in splits.items()}
    examples = {
        split: Examples(
            stores[origin], rows, shape, targets[origin][rows], splits[origin].name_of,
            splits[origin].hashes,
        )
        for split, (origin, rows) in chosen.items()
    }  # fmt: skip
    train = examples["train"]
    is_own = data.source not in BUILT_IN
    preprocessor = known or Preprocessor(
        inputs=inputs,
        model_shape=shape,
        scaling=given.scaling
        if given
        else None
        if as_they_are or model.layers[0].takes_unscaled_input
        else inputs.fit_scaling(train),
        target=HEADS[task]
        .fit_target(names, train.y, model.layers[-1].output_activation, not as_they_are)
        .model_copy(update={"numbered": HEADS[task].picks_one_class and not is_own and not data.classes}),
    )
    hint = HEADS[task].hint_for_units(pool, targets["train"], names, units) if units and is_own else ""
    return Dataset(train, examples.get("validation"), examples.get("test"), preprocessor, hint)
