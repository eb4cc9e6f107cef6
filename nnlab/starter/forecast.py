"""The network for a forecast is a linear model on the window, with a hidden layer beside it where data allows."""

from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.starter.base import Section, Starter, epochs_for, power_of_two, validation_share

_FEW_WINDOWS = 400
_MOST_WINDOWS_FOR_FOLDS = 100_000


def for_forecast(encoder: WindowEncoder, examples: int) -> Starter:
    steps = encoder.forecast.steps

    def penalty(strength: float) -> Section:
        return {"kernel_regularizer": {"type": "L2", "l2": float(f"{strength / examples:.1g}")}}

    layers: list[Section] = [
        {"type": "Dense", "units": steps, "kernel_initializer": "zeros"} | penalty(1 if examples < _FEW_WINDOWS else 10)
    ]
    note = "The series is short, so each step ahead is just a weighted sum of the window."
    if examples >= _FEW_WINDOWS:
        hidden = {"type": "Dense", "units": 128, "activation": "gelu"} | penalty(2)
        layers.insert(0, {"type": "Parallel", "branches": [[], [hidden, {"type": "Dropout", "rate": 0.2}]]})
        note = "Each step ahead is a weighted sum of the window, and of a hidden layer beside it."
    batch_size = power_of_two(examples / 100, 32, 512)
    epochs = epochs_for(1500, examples, batch_size, 4, 300)
    train = {
        "optimizer": {"type": "Adam", "learning_rate": 0.003},
        "schedule": {"type": "cosine", "warmup": 0.05},
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": epochs, "tolerance": 0.01},
    }
    has_room = max(_FEW_WINDOWS, 30 * steps) <= examples <= _MOST_WINDOWS_FOR_FOLDS
    return Starter(note, layers, train, validation_share(examples), may_use_folds=has_room)
