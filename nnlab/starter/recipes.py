"""A starter is a network and a recipe that are sized to the data, by one rule for each kind of input."""

import math
from dataclasses import dataclass, replace
from typing import Any

from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.tasks import TaskRules

Section = dict[str, Any]

_IMAGE_MULTIPLY_ADDS = 1.5e12
"""A whole run's forward passes may take this much work, which is a few minutes on a laptop."""
_MOST_PHOTOS_FOR_RESNET50 = 5000


@dataclass(frozen=True)
class Starter:
    note: str
    layers: list[Section]
    train: Section
    validation: float
    fine_tune: Section | None = None
    """The config offers this second stage."""

    @property
    def mirrors(self) -> bool:
        return any(section.get("augment", {}).get("flip") for section in (self.train, self.fine_tune or {}))

    def without_mirroring(self) -> "Starter":
        def changed(section: Section) -> Section:
            return section | {"augment": section["augment"] | {"flip": False}} if "augment" in section else section

        return replace(self, train=changed(self.train), fine_tune=self.fine_tune and changed(self.fine_tune))


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(min(max(2 ** round(math.log2(max(value, 1))), least), most))


def _epochs(steps: int, examples: int, batch_size: int, least: int, most: int) -> int:
    return min(max(round(steps / math.ceil(examples / batch_size)), least), most)


def _validation_share(examples: int) -> float:
    if examples < 10_000:
        return 0.15
    return 0.1 if examples < 100_000 else 0.05


def _output_layer(task: TaskRules, outputs: int) -> Section:
    activation = task.usual_activation
    return {"type": "Dense", "units": outputs} | ({"activation": activation} if activation else {})


def _for_features(shape: tuple[int, ...], task: TaskRules, outputs: int, examples: int, redundancy: float) -> Starter:
    width = _power_of_two(max(4 * math.prod(shape), 2 * outputs), 64, 256 if examples > 1000 else 128)
    # A prior on the weights counts for less the more independent examples there are to overrule it.
    strength = (1 if task.has_labels else 3) * redundancy / examples
    penalty = {"kernel_regularizer": {"type": "L2", "l2": float(f"{strength:.1g}")}}
    layers: list[Section] = [{"type": "Flatten"}] if len(shape) > 1 else []
    layers += [{"type": "Dense", "units": width, "activation": "silu"} | penalty] * 2
    batch_size = _power_of_two(examples / 100, 32, 512)
    epochs = _epochs(6000, examples, batch_size, 6, 300)
    train = {
        "optimizer": {"type": "Adam", "learning_rate": 0.005},
        "schedule": "cosine",
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": max(3, epochs // 3)},
    }
    note = "Two hidden layers. The L2 penalty holds them back on little data, and fades with more."
    return Starter(note, [*layers, _output_layer(task, outputs) | penalty], train, _validation_share(examples))


def _one_cycle(examples: int, work: int) -> Section:
    batch_size = _power_of_two(examples / 100, 16, 128)
    affordable = round(_IMAGE_MULTIPLY_ADDS / (work * examples))
    epochs = max(3, min(_epochs(2500, examples, batch_size, 5, 40), affordable))
    return {
        "optimizer": {"type": "AdamW", "learning_rate": 0.005, "weight_decay": 0.05},
        "schedule": "one_cycle",
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": max(3, epochs // 2)},
    }


def _for_windows(shape: tuple[int, ...], task: TaskRules, outputs: int, examples: int) -> Starter:
    """Returns a network for images or sequences, which convolves and halves until little is left."""
    sizes, channels = shape[:-1], shape[-1]
    rank = f"{len(sizes)}D"
    filters = 16 if min(sizes) >= 16 else 32
    layers: list[Section] = []
    work = 0
    while min(sizes) >= 4 and (max(sizes) > 4 or filters <= 64):
        layers += [
            {"type": f"Conv{rank}", "filters": filters, "kernel_size": 3, "padding": "same", "use_bias": False},
            {"type": f"MaxPooling{rank}", "pool_size": 2},
            {"type": "BatchNormalization"},
            {"type": "ReLU"},
        ]
        work += math.prod(sizes) * 3 ** len(sizes) * channels * filters
        sizes = tuple(size // 2 for size in sizes)
        channels, filters = filters, min(2 * filters, 128)
    layers += [{"type": "Flatten"}, {"type": "Dropout", "rate": 0.2}, _output_layer(task, outputs)]
    note = "Each block finds patterns with a convolution, then halves the size."
    return Starter(note, layers, _one_cycle(examples, work), _validation_share(examples))


def _augmentation(image_shape: Shape, task: TaskRules) -> Section:
    """Mirroring would turn a b into a d, and any move may change an amount such as a position."""
    height, width, channels = image_shape
    if not task.has_labels or min(height, width) < 16:
        return {}
    is_photo = channels == 3 and min(height, width) >= 48
    return {"augment": {"flip": is_photo, "shift": max(1, min(height, width) // 16)}}


def choose_backbone(photos: int) -> str:
    """Returns the better backbone, as long as one pass over the photos takes only a few minutes on a laptop."""
    return f"timm/resnet{50 if photos <= _MOST_PHOTOS_FOR_RESNET50 else 18}.a1_in1k"


def for_backbone(backbone: str, task: TaskRules, outputs: int, examples: int) -> Starter:
    layers: list[Section] = [
        {"type": "Pretrained", "backbone": backbone, "mid_features": True},
        {"type": "GlobalAveragePooling2D"},
        # A large epsilon keeps features that seldom fire from being blown up into noise.
        {"type": "BatchNormalization", "epsilon": 0.1},
        {"type": "Dense", "units": 256, "activation": "gelu"},
        _output_layer(task, outputs),
    ]
    batch_size = _power_of_two(examples / 50, 16, 32)
    epochs = _epochs(800, examples, batch_size, 5, 40)
    train: Section = {
        "optimizer": {"type": "AdamW", "learning_rate": 0.001, "weight_decay": 0.01},
        "schedule": {"type": "cosine", "warmup": 0.1},
        "batch_size": batch_size,
        "epochs": epochs,
        "early_stopping": {"patience": epochs},
    } | ({"label_smoothing": 0.02} if task.has_labels else {})
    note = "The backbone is frozen, so it sees each photo once; only the small head after it learns."
    # The head knows the training photos by heart; only changed ones leave the backbone something to learn.
    changes = {"augment": {"flip": True, "rotation": 20, "zoom": 0.2}} if task.has_labels else {}
    fine_tune = {"blocks": 6, "epochs": 4, "learning_rate": 3e-4} | changes
    return Starter(note, layers, train, _validation_share(examples), fine_tune)


def choose_starter(encoder: Encoder, task: TaskRules, outputs: int, examples: int, redundancy: float = 1) -> Starter:
    """Where subjects have several rows, `redundancy` rows tell as much as one independent example."""
    shape = encoder.shape
    if len(shape) not in (2, 3) or min(shape[:-1]) < 8:
        return _for_features(shape, task, outputs, examples, redundancy)
    starter = _for_windows(shape, task, outputs, examples)
    return replace(starter, train=starter.train | _augmentation(shape, task)) if encoder.image_shape else starter
