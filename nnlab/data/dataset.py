"""A config's `data` section becomes training, validation and test examples."""

from dataclasses import dataclass, replace

import numpy as np

from nnlab.config.sections import Config, Data, Task, data_of
from nnlab.config.shapes import model_shape_for, reconstructs
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.folds import Folds
from nnlab.data.partition import Partition, SplitRows, record_partition
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import absence_of, read_source, read_split
from nnlab.data.splits import Splitter, repeats_by_chance
from nnlab.errors import InputError, SettingError, counted
from nnlab.model.layers.base import final_activation
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.labels import check_classes_exist, task_for
from nnlab.preprocessing.preprocessor import HEADS, Preprocessor, encode_examples
from nnlab.preprocessing.raw import Raw, RawSplits, SplitRule


@dataclass(frozen=True)
class Dataset:
    train: Examples
    validation: Examples | None
    test: Examples | None
    preprocessor: Preprocessor
    partition: Partition
    hint_for_units: str = ""
    rule: SplitRule | None = None
    target_columns: tuple[str, ...] = ()

    @property
    def splits(self) -> dict[str, Examples]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {split: examples for split, examples in named.items() if examples}

    def fingerprint(self) -> dict[str, str]:
        return {split: examples.fingerprint() for split, examples in self.splits.items()}

    def of_member(self, member: int) -> "Dataset":
        """Returns the data with the member's fold as the validation set."""
        if (folds := self.partition.folds) is None:
            return self
        train, validation = (self.train.subset(rows) for rows in (folds.training(member), folds.validation(member)))
        return replace(self, train=train, validation=validation)

    def validated(self) -> Examples | None:
        """Returns the validation set or, for an ensemble, all of its folds in the order of the training rows."""
        folds = self.partition.folds
        return self.train.subset(np.flatnonzero(folds.numbers >= 0)) if folds else self.validation


def _read_splits(data: Data, request: ReadRequest) -> RawSplits:
    for key in ("source", "validation", "test", "images"):
        if isinstance(source := getattr(data, key), str) and (problem := absence_of(source)):
            raise SettingError(("data", key), problem)
    splits = read_source(data.source, request)
    if "train" not in splits:
        raise InputError(f"{data.source} has no training part, only {' and '.join(splits)}.")
    pool = splits["train"]
    if data.forecast and pool.ends is None:
        raise SettingError(
            ("data", "forecast"), f"a forecast needs a table with a row for each time, which {data.source} is not."
        )
    if data.resize != "crop" and not request.rereads:
        pool.encoder.require_images(("data", "resize"), f"this is for images, and {data.source} holds none. Remove it.")
    if pool.rule:  # The other files are read by what was found in this one.
        data = data.model_copy(update=pool.rule.as_settings())
    request = replace(request, data=data, encoder=pool.encoder, inspects=False)
    for split, setting in (("validation", data.validation), ("test", data.test)):
        if isinstance(setting, str):
            splits[split] = read_split(setting, request, split)
        elif setting is not None:
            splits.pop(split, None)
    return splits


@dataclass(frozen=True)
class Earlier:
    """A run that was trained before has settled how its examples are encoded, and which ones it learnt from."""

    preprocessor: Preprocessor
    partition: Partition | None


def _joined(splits: RawSplits, targets: dict[str, np.ndarray]) -> tuple[RawSplits, dict[str, np.ndarray]]:
    """Makes one training split of them all."""
    order = [name for name in ("train", "validation", "test") if name in splits]
    raws = [splits[name] for name in order]
    starts = np.cumsum([0, *(len(raw.inputs) for raw in raws)])

    def name_of(row: int) -> str:
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return raws[index].name_of(row - int(starts[index]))

    times = [raw.times for raw in raws if raw.times is not None]
    joined = replace(
        raws[0],
        inputs=raws[0].encoder.concatenate([raw.inputs for raw in raws]),
        name_of=name_of,
        place_of=None,
        skipped=np.concatenate([raw.skipped + start for raw, start in zip(raws, starts, strict=False)]),
        hashes=None,
        groups=None,
        times=np.concatenate(times) if len(times) == len(raws) else None,
    )
    return {"train": joined}, {"train": np.concatenate([targets[name] for name in order])}


def _fit_preprocessor(
    config: Config, task: Task, names: tuple[str, ...], inputs: Encoder, train: Examples, lender: Earlier | None
) -> Preprocessor:
    data, model, head = data_of(config), config.model, HEADS[task]
    standardize = not model.has_hand_set_weights and not (data.source in BUILT_IN and BUILT_IN[data.source].is_toy)
    scaling = lender.preprocessor.scaling if lender else None
    if not lender and standardize and not model.layers[0].takes_unscaled_input:
        scaling = inputs.fit_scaling(train)
    target = head.fit_target(names, train.y, model.layers[-1].output_activation, standardize)
    target = head.with_input_scaling(target, train, inputs, final_activation(model.layers))
    is_numbered = head.picks_one_class and data.source in BUILT_IN and not data.classes
    target = target.model_copy(update={"numbered": is_numbered, "non_negative": data.non_negative})
    if data.non_negative and not head.can_be_non_negative(train.y):
        raise SettingError(("data", "non_negative"), "this is for amounts that are never below 0. Remove it.")
    return Preprocessor(inputs=inputs, model_shape=train.shape, scaling=scaling, target=target)


def _choose_rows(
    splits: RawSplits,
    strata: np.ndarray,
    encoded: dict[str, Examples],
    splitter: Splitter,
    known: Earlier | None,
    lender: Earlier | None,
) -> tuple[SplitRows, Folds | None]:
    if known and known.partition and known.partition.fits(splits):
        return known.partition.rows, known.partition.folds
    learnt = {}
    if lender and lender.partition:
        learnt = {name: own.rows[lender.partition.was_trained_on(own)] for name, own in encoded.items()}
    return replace(splitter, keeps_all_copies_together=bool(known)).split(splits, strata, learnt)


def _without_wild_targets(rows: SplitRows, pool: Raw, is_wild: np.ndarray) -> SplitRows:
    """One absurd target would outweigh all others. The test keeps it, since no score may gain by leaving rows out."""
    wild = pool.rows[is_wild[pool.rows]]
    if not len(wild):
        return rows
    notice(
        f"The target is an extreme outlier in {counted(len(wild), 'row')}, first at {pool.where(wild[0])}. nnlab does "
        "not train on such a row, but scores it if it is in the test set. Correct it or remove it."
    )
    return {
        name: (origin, own if name == "test" or origin != "train" else np.setdiff1d(own, wild))
        for name, (origin, own) in rows.items()
    }


def load_dataset(
    config: Config, known: Earlier | None = None, lender: Earlier | None = None, must_validate: bool = False
) -> Dataset:
    """Reads, splits and encodes the data. For a `known` run, nothing is decided or fitted again.

    A `lender` is the run that layers are transferred from. Inputs are prepared as those layers learnt to take them.
    """
    data, model = data_of(config), config.model
    if must_validate and not data.validation:
        data = data.model_copy(update={"validation": None, "all_rows": False})
    earlier = known or lender
    given = earlier.preprocessor.inputs if earlier else None
    request = ReadRequest(
        data, given and given.for_training_data(), model.input, inspects=not known, rereads=bool(known)
    )
    task = known.preprocessor.target.task if known else data.stated_task
    task = task or ("reconstruction" if model.input and not data.target and reconstructs(model, model.input) else None)
    needs_labels = task != "reconstruction" or bool(data.classes)
    splits = _read_splits(data, replace(request, labelled=needs_labels, for_backbone=model.layers[0].is_pretrained))
    pool = splits["train"]

    units = next((layer.unit_count for layer in reversed(model.layers) if layer.unit_count), None)
    task = task or task_for(pool, model, config.train.loss)
    names = known.preprocessor.target.names if known else HEADS[task].find_names(pool, units)
    check_classes_exist(data.classes if HEADS[task].has_targets else (), names)
    targets = {name: HEADS[task].encode(raw, names) for name, raw in splits.items()}
    is_own = data.source not in BUILT_IN
    hint = HEADS[task].hint_for_units(pool, targets["train"], names, units) if units and is_own else ""
    if data.all_rows and len(splits) > 1:
        splits, targets = _joined(splits, targets)

    def encode(inputs: Encoder) -> dict[str, Examples]:
        shape = known.preprocessor.model_shape if known else model_shape_for(model, inputs.shape, data.source)
        return {name: encode_examples(raw, inputs, shape, targets[name][raw.rows]) for name, raw in splits.items()}

    encoded = encode(given) if given else {}
    rows, folds = _choose_rows(
        splits,
        HEADS[task].strata(targets["train"]),
        encoded,
        Splitter(data, config.train, must_validate),
        known,
        lender,
    )
    if not known and is_own:
        is_wild = HEADS[task].wild_targets(targets["train"])
        folds = folds and replace(folds, numbers=folds.numbers[~is_wild[rows["train"][1]]])
        rows = _without_wild_targets(rows, splits["train"], is_wild)
    standardize = not model.has_hand_set_weights
    inputs = given or pool.encoder.for_model(model).fit(splits["train"], rows["train"][1], standardize)
    encoded = encoded or encode(inputs)
    examples = {
        name: HEADS[task].with_targets(encoded[origin].subset(np.searchsorted(encoded[origin].rows, own)))
        for name, (origin, own) in rows.items()
    }

    train = examples["train"]
    preprocessor = known.preprocessor if known else _fit_preprocessor(config, task, names, inputs, train, lender)
    partition = known.partition if known else None
    if partition is None or partition.rows is not rows:
        inherited = lender.partition if lender else None
        partition = record_partition(rows, encoded["train"], inherited, is_own, is_own and repeats_by_chance(pool))
        partition = replace(partition, folds=folds)
    validation, test = examples.get("validation"), examples.get("test")
    return Dataset(train, validation, test, preprocessor, partition, hint, pool.rule, pool.target_columns)
