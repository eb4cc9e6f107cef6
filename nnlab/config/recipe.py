"""The `train` section is the recipe by which a model is trained."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from nnlab.model.layers.base import Name
from nnlab.settings import Fraction, NonNegative, Positive, Settings, Share, Size, Whole, as_list, named, typed


class GradientOptimizer(Settings):
    learning_rate: Positive = 1e-3
    """The size of each step. With a schedule, this is its highest value."""
    weight_decay: NonNegative | None = None
    """Shrinks every weight by learning_rate · weight_decay at each step, as in Keras."""
    clipnorm: Positive | None = None
    """A weight's gradient is scaled down if its norm is above this."""


class SGD(GradientOptimizer):
    type: Literal["SGD"]
    learning_rate: Positive = 0.01
    momentum: Fraction = 0.0
    nesterov: bool = False

    @property
    def slots(self) -> int:
        return int(self.momentum > 0)


class Adam(GradientOptimizer):
    type: Literal["Adam", "AdamW"]
    """AdamW is Adam with a weight_decay of 0.004 unless you set one."""
    beta_1: Fraction = 0.9
    beta_2: Fraction = 0.999
    epsilon: Positive = 1e-7
    amsgrad: bool = False

    @property
    def slots(self) -> int:
        return 3 if self.amsgrad else 2


class RMSprop(GradientOptimizer):
    type: Literal["RMSprop"]
    rho: Fraction = 0.9
    momentum: Fraction = 0.0
    epsilon: Positive = 1e-7
    centered: bool = False

    @property
    def slots(self) -> int:
        return 1 + int(self.momentum > 0) + int(self.centered)


class Nadam(GradientOptimizer):
    """Adam with Nesterov's momentum."""

    type: Literal["Nadam"]
    beta_1: Fraction = 0.9
    beta_2: Fraction = 0.999
    epsilon: Positive = 1e-7

    slots: ClassVar[int] = 2


class Adagrad(GradientOptimizer):
    """Divides each weight's step by the root of the sum of its squared gradients so far."""

    type: Literal["Adagrad"]
    initial_accumulator_value: NonNegative = 0.1
    epsilon: Positive = 1e-7

    slots: ClassVar[int] = 1


class Muon(GradientOptimizer):
    """Evens out the directions of each matrix's step, which often takes fewer epochs. Other weights get AdamW."""

    type: Literal["Muon"]
    weight_decay: NonNegative | None = 0.004
    momentum: Fraction = 0.95
    nesterov: bool = True
    ns_steps: Annotated[int, Field(ge=1, le=20)] = 5
    """Rounds of the Newton–Schulz iteration, which does the evening out."""
    rms_rate: Positive = 0.2
    """Each step is multiplied by this, and by the square root of the matrix's longer side."""
    exclude_layers: Annotated[tuple[Name, ...], as_list(str)] = ()
    """The names of layers that get AdamW instead, as the last one usually should."""
    convolutions: bool = False
    """Also takes each convolution's kernel as a matrix, with a column for each filter. Keras's Muon cannot."""
    adam_lr_ratio: Positive = 1.0
    """The learning rate of the weights that get AdamW, as a multiple of `learning_rate`."""
    adam_beta_1: Fraction = 0.9
    adam_beta_2: Fraction = 0.999
    adam_weight_decay: NonNegative = 0.004
    epsilon: Positive = 1e-7

    slots: ClassVar[int] = 2


class Perceptron(Settings):
    """The perceptron rule, for threshold units: Δw = learning_rate · (target − output) · input."""

    type: Literal["Perceptron"]
    learning_rate: Positive = 0.1

    slots: ClassVar[int] = 0


GradientOptimizers = Adam | SGD | RMSprop | Nadam | Adagrad | Muon
Optimizer = GradientOptimizers | Perceptron


class Schedule(Settings):
    """How the learning rate changes over the run."""

    type: Literal["constant", "cosine", "one_cycle"]
    """After the warm-up, cosine falls to zero along half a cosine and one_cycle along a straight line."""
    warmup: Fraction | None = None
    """The share of all steps over which the rate climbs to its peak: 0.25 for one_cycle, else 0."""


class ExponentialDecay(Settings):
    """Multiplies the learning rate by decay_rate over every decay_steps, as Keras's ExponentialDecay does."""

    type: Literal["exponential"]
    decay_rate: Share = 0.9
    decay_steps: Size | None = None
    """How many steps one such fall takes. Default: the steps of one epoch."""
    staircase: bool = False
    """Lowers the rate in one jump each time, and not smoothly."""


AnySchedule = Schedule | ExponentialDecay


class EarlyStopping(Settings):
    """Stops when validation no longer improves, and keeps the best weights."""

    model_config = ConfigDict(title="early_stopping")

    patience: Size = 10
    """How many epochs to wait for an improvement."""
    monitor: Literal["loss", "accuracy"] = "loss"
    """The validation metric that decides."""
    min_delta: NonNegative = 0.0
    """A smaller improvement than this does not restart the wait."""
    tolerance: NonNegative = 0.0
    """Keeps the latest epoch that is within this share of the best, since a small validation set is noisy."""


class Augment(Settings):
    """Random changes to each training image, drawn anew at every step."""

    model_config = ConfigDict(title="augment")

    flip: bool = False
    """Mirrors half of the images left to right."""
    shift: Whole = 0
    """Moves by up to this many pixels along each axis."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    """Turns by up to this many degrees either way."""
    zoom: Fraction = 0.0
    """Enlarges or shrinks by up to this share."""
    erasing: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The chance that a rectangle, up to half of each side, is blanked."""


class FineTune(Settings):
    """A second stage, which also trains the upper frozen layers. It is kept only if validation improves."""

    model_config = ConfigDict(title="fine_tune")

    blocks: Size = 2
    """How many frozen layers or residual blocks to unfreeze, from the top. BatchNormalization stays frozen."""
    epochs: Annotated[int, Field(ge=1, le=10**6)] = 5
    """How many epochs the second stage has."""
    learning_rate: Positive = 1e-4
    """The peak of a cosine schedule."""
    augment: Augment | None = None
    """For this stage alone. Default: train.augment."""


class ThresholdGoal(Settings):
    """For two classes: what the decision's threshold must reach on validation."""

    model_config = ConfigDict(title="threshold")

    recall: Share | None = None
    """The share of the positive examples that must be found."""
    precision: Share | None = None
    """The share of the positive answers that must be right."""
    positive: str | None = None
    """The class that these are about. Default: the rarer one."""

    @model_validator(mode="after")
    def _want_one_thing(self) -> Self:
        if (self.recall is None) == (self.precision is None):
            raise ValueError("give either a recall or a precision, such as {recall: 0.95}.")
        return self


def _switch(section: Any) -> BeforeValidator:
    """Lets `true` stand for a section with its defaults, and `false` for none."""
    states: dict[str, Any] = {"true": {}, "yes": {}, "on": {}, "false": None, "no": None, "off": None}
    accepted = section | bool | None
    return BeforeValidator(lambda given: states.get(str(given).casefold(), given), json_schema_input_type=accepted)


def _class_weight(given: Any) -> Any:
    if isinstance(given, dict) or given is None:
        return given
    if str(given).casefold() not in ("balanced", "none"):
        raise ValueError("expected balanced, or a weight for each class, such as {cat: 1, dog: 5}.")
    return "balanced" if given.casefold() == "balanced" else None


LossName = Literal[
    "cross_entropy", "categorical_crossentropy", "sparse_categorical_crossentropy", "binary_crossentropy",
    "mse", "mae", "huber",
]  # fmt: skip
_LOSS_ALIASES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"}
_SCHEDULE_ALIASES = {"ExponentialDecay": "exponential", "CosineDecay": "cosine"}
_DEFAULT_OPTIMIZER = Adam.model_construct(type="Adam")


class Recipe(Settings):
    """How to train."""

    model_config = ConfigDict(title="train")

    optimizer: Annotated[Optimizer, Field(discriminator="type"), typed(Optimizer, "optimizer")] = _DEFAULT_OPTIMIZER
    """The rule that updates the weights. Give a name, or a section with a `type` and Keras's arguments."""
    schedule: Annotated[AnySchedule, Field(discriminator="type"), typed(AnySchedule, "schedule", _SCHEDULE_ALIASES)] = (
        Schedule.model_construct(type="constant")
    )
    """How the learning rate changes during training. Give a name, or a section with a `type`."""
    loss: Annotated[LossName, named(LossName, "loss", _LOSS_ALIASES)] | None = None
    """The measure of error that training lowers. Default: chosen from the task and the last layer."""
    epochs: Annotated[int, Field(ge=1, le=10**6)] = 10
    """How many times training goes through all of its examples."""
    batch_size: Size = 32
    """How many examples each update of the weights is based on."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the first weights, the order of examples, dropout and augmentation, and also the splits unless
    `data.seed` is set. The same seed on the same CPU gives the same weights."""
    label_smoothing: Fraction = 0.0
    """The share of each target's probability that is spread over all classes."""
    class_weight: Annotated[dict[str, NonNegative] | Literal["balanced"] | None, BeforeValidator(_class_weight)] = None
    """`balanced` makes every class count equally. You can also give a weight for each class by name. The weights change
    which class is the answer, and leave the probabilities true."""
    early_stopping: Annotated[EarlyStopping | None, _switch(EarlyStopping)] = None
    """Stops when validation no longer improves. Give `true`, or a section."""
    augment: Augment = Augment.model_construct()
    """Random changes to the training images. Where an image moves, its edges are extended."""
    precision: Literal["float32", "mixed"] = "float32"
    """`mixed` computes in bfloat16 on a Linux processor with AVX-512 BF16 or AMX, or on an NVIDIA GPU from Ampere on,
    and says which it used. The saved model is float32 either way."""
    fine_tune: Annotated[FineTune | None, _switch(FineTune)] = None
    """Adds a second stage, which also trains the upper frozen layers. Give `true`, or a section."""
    threshold: ThresholdGoal | None = None
    """For two classes: moves the probability at which the answer changes, to reach a recall or a precision."""
    folds: Annotated[int, Field(ge=1, le=50)] = 1
    """Divides the training rows into this many folds, trains a network for each, and averages them."""
    calibrate: bool = True
    """Corrects probabilities that validation shows to be too sure or too unsure."""

    @property
    def keeps_best(self) -> bool:
        return bool(self.early_stopping or self.fine_tune)

    @property
    def fine_tuned_blocks(self) -> int:
        return self.fine_tune.blocks if self.fine_tune else 0

    @property
    def goal(self) -> dict[str, Any]:
        """These are the settings that may change once a run has begun."""
        return self.model_dump(mode="json", include={"epochs", "threshold"})

    @property
    def validated_setting(self) -> str | None:
        """This names the first setting that cannot do without a validation set. Folds are their own."""
        if self.folds > 1:
            return None
        return next((key for key in ("early_stopping", "fine_tune", "threshold") if getattr(self, key)), None)

    @property
    def update_rule(self) -> GradientOptimizers:
        """The perceptron rule is plain descent, on the loss that its head gives it."""
        rule = self.optimizer
        return SGD(type="SGD", learning_rate=rule.learning_rate) if isinstance(rule, Perceptron) else rule
