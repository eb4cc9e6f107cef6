"""The network for text is close to a linear model on its n-grams, which is hard to beat on a small data set."""

import math

from nnlab.preprocessing.encoders.text.features import NgramEncoder
from nnlab.preprocessing.raw import Raw
from nnlab.preprocessing.tasks import TaskRules
from nnlab.starter.base import Section, Starter, epochs_for, output_layer, power_of_two, validation_share

_FEWEST_FEATURES, _MOST_WEIGHTS = 30_000, 800_000
_MOST_ROWS_FOR_FOLDS = 20_000
_BINS = 8


def for_text(raw: Raw, task: TaskRules, outputs: int, examples: int) -> Starter:
    encoder = raw.encoder
    assert isinstance(encoder, NgramEncoder)
    has_others = len(encoder.text_columns) < len(encoder.columns)
    width = power_of_two(2 * outputs, 16 if has_others else 8, 64)
    # The count is taken on all the rows, and so leaves room for the ramps of any numbers.
    fitted = encoder.as_pairs(max(_MOST_WEIGHTS // width, _FEWEST_FEATURES)).fit(raw, raw.rows[:_MOST_ROWS_FOR_FOLDS])
    assert isinstance(fitted, NgramEncoder)
    numbers = list(encoder.column_kinds.values()).count("number")
    features = math.ceil((fitted.feature_count + _BINS * numbers) / 1000) * 1000
    layers: list[Section] = [
        {"type": "EmbeddingBag", "input_dim": features, "output_dim": width, "embeddings_initializer": "zeros"}
    ]
    note = "Each word, pair of words and piece of a word has a learnt vector. A text is their weighted sum."
    if has_others:
        layers.append({"type": "Parallel", "branches": [[], [{"type": "Dense", "units": 64, "activation": "gelu"}]]})
    batch_size = power_of_two(examples / 50, 16, 256)
    epochs = epochs_for(300, examples, batch_size, 3, 40)
    train = {
        # With a tiny epsilon, Adam would move a rare n-gram as far as a well attested one.
        "optimizer": {"type": "Adam", "learning_rate": 0.02, "epsilon": 1e-4},
        "schedule": "cosine",
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": max(2, epochs // 3)},
    }
    layers.append(output_layer(task, outputs))
    is_cheap = examples <= _MOST_ROWS_FOR_FOLDS
    return Starter(note, layers, train, validation_share(examples), bins=_BINS * bool(numbers), may_use_folds=is_cheap)
