"""One rule gives the network for every table, and for arrays of features.

A learnt weight for each feature, with an L1 penalty, lets the network drop what it does not need, as a tree does.
The idea is RealMLP's (Holzmüller et al., 2024), and the ramps are those of Gorishniy et al. (2022).
"""

import math

from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.tasks import TaskRules
from nnlab.starter.base import Section, Starter, epochs_for, output_layer, power_of_two, validation_share

_SCALE_SPEED = 20
"""The features' weights are stored this much smaller than they act, so Adam moves them this much faster."""
_MOST_BINS, _FEWEST_BINS = 24, 4
_MOST_RAMPS, _MOST_RAMP_VALUES = 1500, 60_000_000
_MOST_ROWS_FOR_FOLDS = 50_000
_MOST_MULTIPLY_ADDS_FOR_FOLDS = 1e11
_EMBEDDING_WIDTH = 8
_MUCH_REDUNDANCY = 5
_FEW_EXAMPLES, _FEW_SUBJECTS = 300, 200


def _rounded(value: float) -> float:
    return float(f"{value:.1g}")


def _bins(numbers: int, examples: int) -> int:
    """Ramps multiply a table's size, so a very long or wide one gets fewer, or none."""
    affordable = int(min(_MOST_RAMPS, _MOST_RAMP_VALUES / examples) / numbers) if numbers else 0
    bins = min(max(examples // 30, _FEWEST_BINS), _MOST_BINS, affordable)
    return bins if bins >= _FEWEST_BINS else 0


def _embeddings(sizes: dict[str, int], has_others: bool, examples: int) -> Section:
    penalty = {"embeddings_regularizer": {"type": "L2", "l2": _rounded(1 / examples)}}
    branches: list[list[Section]] = [
        [
            {"type": "Input", "name": f"embedded_{index}", "features": [index]},
            {"type": "Embedding", "input_dim": size, "output_dim": _EMBEDDING_WIDTH} | penalty,
            {"type": "Flatten"},
        ]
        for index, size in enumerate(sizes.values())
    ]
    if has_others:
        branches.append([{"type": "Input", "name": "others", "from_feature": len(sizes)}])
    return {"type": "Parallel", "branches": branches}


def _layers(task: TaskRules, outputs: int, width: int, strength: float) -> list[Section]:
    hidden, dropout = {"type": "Dense", "units": width, "activation": "gelu"}, {"type": "Dropout", "rate": 0.15}
    sparse_hidden = hidden | {"kernel_regularizer": {"type": "L1", "l1": _rounded(strength / 20)}}
    return [
        {
            "type": "Scale",
            "kernel_initializer": {"type": "Constant", "value": 1 / _SCALE_SPEED},
            "kernel_regularizer": {"type": "L1", "l1": float(f"{_SCALE_SPEED * strength:.2g}")},
        },
        {"type": "Rescaling", "scale": _SCALE_SPEED},
        {"type": "Parallel", "branches": [[], [sparse_hidden, dropout, hidden, dropout]]},
        output_layer(task, outputs) | {"kernel_initializer": "zeros"},
    ]


def _for_little_data(shape: Shape, task: TaskRules, outputs: int, examples: int, redundancy: float) -> Starter:
    """So little data cannot show where to bend or what to drop. A smooth, nearly linear network does better on it."""
    strength = (1 if task.has_labels else 3) * redundancy / examples
    penalty = {"kernel_regularizer": {"type": "L2", "l2": _rounded(strength)}}
    width = power_of_two(max(4 * math.prod(shape), 2 * outputs), 64, 128)
    layers: list[Section] = [{"type": "Flatten"}] if len(shape) > 1 else []
    layers += [{"type": "Dense", "units": width, "activation": "silu"} | penalty] * 2
    batch_size = power_of_two(examples / 100, 32, 512)
    epochs = epochs_for(1500, examples, batch_size, 6, 300)
    train = {
        "optimizer": {"type": "Adam", "learning_rate": 0.005},
        "schedule": "cosine",
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": max(3, epochs // 3), "tolerance": 0.02},
    }
    note = "Two hidden layers. There is little independent data, so an L2 penalty holds them back."
    layers.append(output_layer(task, outputs) | penalty)
    return Starter(note, layers, train, validation_share(examples), may_use_folds=True)


def for_features(encoder: Encoder, task: TaskRules, outputs: int, examples: int, redundancy: float) -> Starter:
    features, kinds = math.prod(encoder.shape), list(encoder.column_kinds.values())
    bins, sizes = _bins(kinds.count("number"), examples), encoder.vocabulary_sizes
    is_little = examples < _FEW_EXAMPLES or (redundancy > _MUCH_REDUNDANCY and examples / redundancy < _FEW_SUBJECTS)
    if is_little and not sizes and examples <= _MOST_ROWS_FOR_FOLDS:
        return _for_little_data(encoder.shape, task, outputs, examples, redundancy)
    # The penalty counts for less, the more independent examples there are to overrule it.
    strength = (0.02 if task.has_labels else 0.005) * math.sqrt((len(kinds) or features) * redundancy / examples)
    width = power_of_two(max(2 * outputs, math.sqrt(examples) / 2), 64, 256)
    layers = _layers(task, outputs, width, strength)
    if redundancy > _MUCH_REDUNDANCY:  # A network would learn to recognize each subject or spell of time.
        layers[-1] |= {"kernel_regularizer": {"type": "L2", "l2": _rounded(30 * redundancy / examples)}}
    if sizes:
        layers.insert(0, _embeddings(sizes, features > len(sizes), examples))
    elif len(encoder.shape) > 1:
        layers.insert(0, {"type": "Flatten"})
    batch_size = power_of_two(examples / 200, 128, 1024)
    fewest_steps = 800 if task.has_labels else 1600  # Amounts go on gaining precision for longer.
    epochs = epochs_for(min(max(examples, fewest_steps), 4000), examples, batch_size, 6, fewest_steps // 4)
    train = {
        "optimizer": {"type": "Adam", "learning_rate": 0.01, "beta_2": 0.95},
        "schedule": {"type": "cosine", "warmup": 0.05},
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": epochs, "tolerance": _rounded(min(80 / examples, 0.2))},
    }
    work = epochs * examples * width * (features + bins * kinds.count("number") + width)
    is_cheap = examples <= _MOST_ROWS_FOR_FOLDS and work <= _MOST_MULTIPLY_ADDS_FOR_FOLDS
    note = "Scale weighs each feature, and L1 drops the useless ones. Two hidden layers then run beside a direct path."
    return Starter(note, layers, train, validation_share(examples), bins=bins, may_use_folds=is_cheap)
