"""These starters are for images and sequences, learnt from scratch or on a pretrained network."""

import math
from dataclasses import replace

from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.tasks import TaskRules
from nnlab.starter.base import Section, Starter, epochs_for, output_layer, power_of_two, validation_share
from nnlab.starter.features import for_features

_IMAGE_MULTIPLY_ADDS = 1.5e12
"""A whole run's forward passes may take this much work, which is a few minutes on a laptop."""
_MOST_PHOTOS_FOR_RESNET50 = 5000


def _one_cycle(examples: int, work: int) -> Section:
    batch_size = power_of_two(examples / 100, 16, 128)
    affordable = round(_IMAGE_MULTIPLY_ADDS / (work * examples))
    epochs = max(3, min(epochs_for(2500, examples, batch_size, 5, 40), affordable))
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
    layers += [{"type": "Flatten"}, {"type": "Dropout", "rate": 0.2}, output_layer(task, outputs)]
    note = "Each block finds patterns with a convolution, then halves the size."
    return Starter(note, layers, _one_cycle(examples, work), validation_share(examples))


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
        output_layer(task, outputs),
    ]
    batch_size = power_of_two(examples / 50, 16, 32)
    epochs = epochs_for(500, examples, batch_size, 5, 40)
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
    return Starter(note, layers, train, validation_share(examples), fine_tune, may_use_folds=True)


def choose_starter(encoder: Encoder, task: TaskRules, outputs: int, examples: int, redundancy: float = 1) -> Starter:
    """Where subjects have several rows, `redundancy` rows tell as much as one independent example."""
    shape = encoder.shape
    if len(shape) not in (2, 3) or min(shape[:-1]) < 8:
        return for_features(encoder, task, outputs, examples, redundancy)
    starter = _for_windows(shape, task, outputs, examples)
    return replace(starter, train=starter.train | _augmentation(shape, task)) if encoder.image_shape else starter
