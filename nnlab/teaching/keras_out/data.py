"""The data part of a program reads the examples, splits them, and brings them to the form that the model takes."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from nnlab.config.sections import Config, data_of
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.model.plan import Plan
from nnlab.teaching.keras_out.built_in import built_in_examples
from nnlab.teaching.keras_out.code import Examples, call, comment
from nnlab.teaching.keras_out.training import Goal

if TYPE_CHECKING:
    from nnlab.data.dataset import Dataset


def _for_both(role: str, change: str) -> list[str]:
    return [f"{role}_{split} = {change.replace('@', f'{role}_{split}')}" for split in ("train", "test")]


def _input_lines(plan: Plan, shape: tuple[int, ...] | None, white: float | None) -> list[str]:
    change = "@" if shape == plan.input_shape else call("@.reshape", -1, *plan.input_shape)
    if white and white != 1:
        return [
            *comment("Pixels are brought to between 0 and 1."),
            *_for_both("x", f'{change}.astype("float32") / {white:g}'),
        ]
    return [] if change == "@" else _for_both("x", change)


def _finish(examples: Examples, config: Config, goal: Goal, test_share: float, own_validation: bool) -> Examples:
    data, recipe = data_of(config), config.train
    share = data.shares(bool(recipe.validated_setting or recipe.early_stopping), ["test"]).get("validation", 0.0)
    if isinstance(data.validation, str) or (own_validation and data.validation is None):
        share = 0.15
        examples.differences.append(
            "It validates on the data's own validation set, and not on a part of the training set."
        )
    examples.validation_share = round(share / (1 - test_share), 4)
    roles = "x" if goal.task == "reconstruction" else "xy"
    if data.limit:
        count = math.ceil(data.limit / (1 - examples.validation_share))
        examples.lines += [f"{role}_train = {role}_train[:{count}]" for role in roles]
        examples.differences.append("It chooses the data.limit examples at random, in the classes' proportions.")
    if goal.needs_one_hot(recipe):
        examples.lines += _for_both("y", f"keras.utils.to_categorical(@, {goal.objective.units})")
    if examples.validation_share or test_share:
        examples.differences.append("It holds out other examples than these, so its scores are on another sample.")
    return examples


def built_in(config: Config, plan: Plan, goal: Goal) -> Examples:
    data = data_of(config)
    facts, examples = BUILT_IN[data.source], built_in_examples(data)
    is_scaled = not (facts.is_toy or config.model.has_hand_set_weights or config.model.layers[0].takes_unscaled_input)
    examples.lines += _input_lines(plan, facts.shape if facts.is_toy else facts.shape[:2], 255 if is_scaled else None)
    examples.white = 1 if is_scaled or facts.is_toy else 255
    return _finish(examples, config, goal, 0.0, False)


def own_data(config: Config, plan: Plan, goal: Goal, dataset: "Dataset") -> Examples:
    from nnlab.data.readers.arrays import holds_npy_files
    from nnlab.preprocessing.encoders.table import TableEncoder
    from nnlab.teaching.keras_out import files, tables

    data, preprocessor = data_of(config), dataset.preprocessor
    encoder, path = preprocessor.inputs, Path(data.source)
    origins = {split: origin for split, (origin, _) in dataset.partition.rows.items()}
    test_share = data.shares(False, ["test"] if origins.get("test") == "test" else []).get("test", 0.0)
    if path.suffix.lower() == ".npz" or (path.is_dir() and holds_npy_files(path)):
        examples = files.array_examples(data, goal, test_share)
    elif path.is_dir() and encoder.image_shape:
        return files.image_folder_examples(config, goal, encoder.image_shape, plan.input_shape)
    elif path.is_dir() and encoder.text_columns:
        examples = files.text_folder_examples(config, goal, plan.input_shape, test_share)
    elif isinstance(encoder, TableEncoder) and not getattr(encoder, "is_from_files", False):
        examples = tables.table_examples(config, dataset, encoder, goal, test_share)
    else:
        raise files.unreadable(data.source)

    examples.has_test = dataset.test is not None
    roles = "x" if goal.task == "reconstruction" else "xy"
    examples.lines += [f"{role}_train, {role}_test = {role}[:split], {role}[split:]" for role in roles]
    scaling = preprocessor.scaling
    examples.white = 1 if scaling else getattr(encoder, "white", 1)
    if not isinstance(encoder, TableEncoder):
        examples.lines += _input_lines(plan, None, scaling.std[0] if scaling and encoder.image_shape else None)
    elif len(plan.input_shape) > 1 and not examples.is_text:
        examples.lines += _for_both("x", "@[..., None]")
    if scaling and not encoder.image_shape:
        axes = "0" if len(plan.input_shape) == 1 else str(tuple(range(len(plan.input_shape))))
        examples.lines += comment("Standardize each feature by the training examples alone.")
        examples.lines.append(f"mean, std = x_train.mean(axis={axes}), x_train.std(axis={axes}) + 1e-7")
        examples.lines += _for_both("x", "(@ - mean) / std")
    if (units := preprocessor.target.scaling) and goal.task == "regression":
        examples.lines += comment("The network learns scaled targets, so its errors are in units of y_std.")
        mean = "y_train.mean(axis=0)" if any(units.mean) else "0"
        examples.lines.append(f"y_mean, y_std = {mean}, y_train.std(axis=0)")
        examples.lines += _for_both("y", "(@ - y_mean) / y_std")
        examples.differences.append("It scales its predictions back, and reports errors in the target's own units.")
    return _finish(examples, config, goal, test_share, origins.get("validation") == "validation")
