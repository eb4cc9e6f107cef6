"""This module defines the config as a whole, with its `data` and `model` sections."""

from collections.abc import Container
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator

from nnlab.config.recipe import Recipe
from nnlab.config.search import Search
from nnlab.errors import SettingError
from nnlab.model.layers.catalogue import AnyLayer
from nnlab.model.layers.expect import Expect, ExpectField
from nnlab.settings import Settings, Size, as_list, named, problem_at

Task = Literal["classification", "multilabel", "regression", "forecast", "reconstruction"]
Resize = Literal["crop", "pad", "stretch"]
ColumnKind = Literal["number", "category", "boolean", "date", "text"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]
Names = Annotated[tuple[str, ...], as_list(str | int)]


def _share_or_path(given: Any) -> float | str:
    if not isinstance(given, str | int | float):
        raise ValueError("expected a fraction such as 0.2, or a path.")
    try:
        share = float(str(given).removesuffix("%")) / (100 if str(given).endswith("%") else 1)
    except ValueError:
        return str(given)
    if not 0 <= share < 1:
        raise ValueError(f"expected a fraction from 0 to below 1, such as 0.2, or a path, but found {given}.")
    return share


HeldOut = Annotated[float | str, PlainValidator(_share_or_path, json_schema_input_type=float | str)]


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name} is not a text encoding. Common ones: utf-8, cp1252, cp949, shift_jis, gbk.") from None
    return name


class Forecast(Settings):
    """Forecasts the target's next values from the latest ones."""

    model_config = ConfigDict(title="forecast")

    steps: Annotated[int, Field(ge=1, le=2000)]
    """How many steps ahead to forecast."""
    window: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """How many past steps the network sees. Default: chosen from the steps and the season."""
    season: Size | None = None
    """The series repeats itself after this many steps; 1 if it does not. Default: found."""

    @model_validator(mode="after")
    def _see_a_whole_season(self) -> Self:
        if self.window and self.season and self.season > self.window:
            raise problem_at(
                "window", f"the window must hold a whole season. Set window: {self.season} or more, or season: 1."
            )
        return self


def _steps_alone(given: Any) -> Any:
    return given if given is None or isinstance(given, dict | Forecast) else {"steps": given}


class Data(Settings):
    """What to learn from."""

    model_config = ConfigDict(title="data")

    source: Annotated[str, Field(min_length=1)]
    """The name of a built-in data set, or the path of your own."""
    validation: HeldOut | None = None
    """The share of the examples to validate on, or their path. Default: the source's own validation set; otherwise 0.15
    with `early_stopping`, `fine_tune` or `threshold`; otherwise none."""
    test: HeldOut | None = None
    """The share of the examples to test on, or their path. Default: the source's own test set, or else 0.2."""
    limit: Size | None = None
    """Trains on this many examples, chosen at random in the classes' proportions."""
    classes: Names = ()
    """Keeps only the examples of these classes."""
    target: Names = ()
    """The column to predict, or a list of them. Default: a column named target, label, class or y."""
    task: Annotated[Task, named(Task, "task")] | None = None
    """The kind of answer. `reconstruction` is for an autoencoder. Default: found from the targets and the last
    layer."""
    forecast: Annotated[
        Forecast | None, BeforeValidator(_steps_alone, json_schema_input_type=Forecast | int | None)
    ] = None
    """How many steps ahead to forecast the target, or a section that also has the window."""
    ignore: Names = ()
    """Columns to leave out."""
    columns: dict[str, Annotated[ColumnKind, named(ColumnKind, "kind of column")]] = Field(default_factory=dict)
    """The kind of each column that should not be guessed: `number`, `category`, `boolean`, `date` or `text`. A column
    that is named here is never left out as a leak or an id."""
    group: str | None = None
    """The column that names each row's subject, such as a patient, or `none`. A subject's rows stay on one side of
    every split. In a forecast, it names each row's series. Default: found in the data."""
    time: Names = ()
    """The column by which the latest rows are held out, or `none`. For a date in several columns, list them from the
    year down. Default: found in the data."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """Decides the random choices of the splits. Default: `train.seed`."""
    all_rows: bool = False
    """Trains on the validation and test examples too, as `nnlab refit` does."""
    bins: Annotated[int, Field(ge=0, le=256)] = 0
    """Also encodes each number piecewise linearly, in up to this many bins between its quantiles."""
    embed: Names = ()
    """Columns of categories for an `Embedding`. They become the first features, each as the number of its category. A
    category that training never saw is 0."""
    non_negative: bool = False
    """The target is never below 0, and so no prediction is."""
    decimal: DecimalMark | None = None
    """The decimal mark, for a file in which 1,234 could mean two things."""
    date_order: DateOrder | None = None
    """How to read 01/02/2024, for a file in which no other date shows it."""
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    """The encoding of a text file that is not in UTF-8, such as cp1252."""
    missing: Names | dict[str, Names] | None = None
    """Further values that mean "missing", as a list or as a list for each column. Default: markers such as -999 are
    found in the data. `[]` turns that search off."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    images: str | None = None
    """The folder of the images that a table names."""
    resize: Annotated[Resize, named(Resize, "way to resize")] = "crop"
    """How an image of other proportions is brought to the size in `model.input`."""
    skip_bad: bool = False
    """Leaves out, and counts, the rows and files that cannot be read."""

    @property
    def stated_task(self) -> Task | None:
        return "forecast" if self.forecast else self.task

    @property
    def time_columns(self) -> tuple[str, ...]:
        return () if [name.casefold() for name in self.time] == ["none"] else self.time

    @property
    def group_column(self) -> str | None:
        return None if str(self.group).casefold() == "none" else self.group

    def shares(self, validates: bool, own_splits: Container[str]) -> dict[str, float]:
        """Returns the fraction of the training split to hold out for each other split."""
        if self.all_rows:
            return {}
        defaults = {"test": 0.2, "validation": 0.15 if validates else 0.0}
        settings = {"test": self.test, "validation": self.validation}
        given = {split: 0 if split in own_splits else defaults[split] for split in settings if settings[split] is None}
        return {split: share for split, share in (settings | given).items() if isinstance(share, float) and share}

    @model_validator(mode="after")
    def _leave_something_to_train_on(self) -> Self:
        if sum(self.shares(False, ["test"]).values()) >= 1:
            raise problem_at("test", "validation and test together leave nothing to train on.")
        return self

    @model_validator(mode="after")
    def _fit_the_forecast(self) -> Self:
        if not self.forecast:
            if self.task == "forecast":
                raise problem_at("task", "say how far to forecast, such as forecast: 14.")
            return self
        if self.task not in (None, "regression", "forecast") or self.classes or len(self.target) > 1:
            raise problem_at("forecast", "a forecast is of one column of numbers. Name only that as the target.")
        for split in ("validation", "test"):
            if isinstance(getattr(self, split), str):
                raise problem_at(
                    split, "a forecast holds out the latest rows of its source. Give a share, such as 0.2."
                )
        return self


class Transfer(Settings):
    """Starts the lower layers from a trained run's. `trainable: false` on a layer freezes it."""

    model_config = ConfigDict(title="transfer")

    run: Annotated[str, Field(min_length=1)]
    """A run folder; or a config, whose latest run in ./runs is taken, and trained first if there is none."""
    layers: Size
    """How many entries of the layer list to take, from the first."""


class Model(Settings):
    """The network."""

    model_config = ConfigDict(title="model")

    input: Annotated[tuple[Size, ...], Field(min_length=1, max_length=4), as_list(int)] | None = None
    """The shape of one example. You may leave it out if the data tells it. Images may be flattened, as in `[784]`."""
    layers: Annotated[tuple[AnyLayer, ...], Field(min_length=1, max_length=1000)]
    """The layers in order, with Keras's own layer and argument names."""
    expect: ExpectField = Expect.model_construct()
    """Your hand calculation of `params`, `shape` or `receptive_field` for the whole network."""
    transfer: Transfer | None = None
    """Starts the first layers from those of a trained run."""

    @property
    def has_hand_set_weights(self) -> bool:
        return any(layer.has_hand_set_weights for layer in self.layers)

    @model_validator(mode="after")
    def _take_no_more_than_there_is(self) -> Self:
        if self.transfer and self.transfer.layers > len(self.layers):
            problem = f"transfer takes {self.transfer.layers} layers, but there are {len(self.layers)}."
            raise problem_at("transfer", problem)
        return self


def _source_alone(given: Any) -> Any:
    return {"source": given} if isinstance(given, str) else given


class Config(Settings):
    """A network for nnlab to check, train and use."""

    model_config = ConfigDict(title="an nnlab config")

    data: Annotated[Data | None, BeforeValidator(_source_alone, json_schema_input_type=Data | str | None)] = None
    model: Model
    train: Recipe = Recipe.model_construct()
    tune: dict[str, Search] | None = None
    """For `nnlab tune`: a range or a list of choices for each dotted key that it is to search."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


def data_of(config: Config) -> Data:
    if config.data is None:
        raise SettingError((), "this config has no data to train on. Add a section such as data: {source: mnist}.")
    return config.data
