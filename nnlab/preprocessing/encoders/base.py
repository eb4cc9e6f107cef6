"""An encoder is fitted on training rows, stored in run.json, and applied by the same code everywhere."""

import inspect
import textwrap
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nnlab.config.sections import ColumnKind, Model
from nnlab.config.shapes import can_reshape
from nnlab.errors import InputError, KeyPath, SettingError, counted
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.examples import ColumnValues, Examples, Store, content_hash, release_pages
from nnlab.settings import Settings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from nnlab.preprocessing.encoders.images import ImageEncoder
    from nnlab.preprocessing.raw import Raw

_HASHED_AT_ONCE = 1000

Span = slice | np.ndarray


class Encoder(Settings):
    """A reader makes one that knows only the examples' shape, and `fit` learns the rest.

    The methods here suit examples that are arrays. Other kinds override them.
    """

    kind: str
    is_legacy: bool = False
    """A run of format version 1 or 2 must go on reading its data as it did then."""
    takes: ClassVar[str]
    """Messages name the model's input with these words."""

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...

    def fit(self, raw: "Raw", rows: np.ndarray, standardize: bool = True) -> "Encoder":
        return self

    @abstractmethod
    def for_tokens(self, vocabulary_size: int) -> "Encoder":
        """Returns the encoder that hands these examples to an Embedding."""

    def for_model(self, model: Model) -> "Encoder":
        """Returns the encoder, yet to be fitted, that hands these examples over as the first layer takes them."""
        first = model.layers[0]
        if first.sparse_features:
            raise SettingError(("model", "layers", 0), f"{first.type} is for text, and the data has none. Use Dense.")
        return self.for_tokens(first.vocabulary_size) if first.vocabulary_size else self

    def settled(self, model: Model) -> Model:
        """Returns the model with any settings that follow from this kind of input."""
        return model

    def fit_scaling(self, train: Examples) -> Scaling | None:
        """Returns the scaling that the model's own first layer is to apply."""
        return None

    def transform(self, raw: "Raw") -> Store:
        self.check_accepts(raw)
        return np.asarray(raw.inputs)

    def relative_targets(self, store: Store, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns the targets of these rows as the network is to give them, where that depends on the input."""
        return y

    def notes(self, raw: "Raw") -> dict[int, list[str]]:
        """Says, by row, what is so unlike the training data that its prediction deserves doubt."""
        return {}

    def concatenate(self, inputs: Sequence[Any]) -> Any:
        return np.concatenate(inputs)

    def check_accepts(self, raw: "Raw") -> None:
        found = raw.encoder
        if found.kind != self.kind or not can_reshape(found.shape, self.shape):
            raise InputError(
                f"{raw.origin} holds {found.kind} of {show_shape(found.shape)}, but this model takes {self.kind} "
                f"of {show_shape(self.shape)}."
            )

    def for_training_data(self) -> "Encoder":
        """Returns the encoder without the corrections that it makes only to new examples."""
        return self

    def with_embeddings(self, raw: "Raw") -> "Encoder":
        """Returns the encoder with every column embedded that has too many categories for a feature each."""
        return self

    def hash_examples(self, raw: "Raw") -> np.ndarray:
        """Returns a number for each example, which is equal for identical ones."""
        hashes = np.empty(len(raw.inputs), np.uint64)
        for start in range(0, len(hashes), _HASHED_AT_ONCE):
            chunk = np.ascontiguousarray(raw.inputs[start : start + _HASHED_AT_ONCE], np.float32)
            hashes[start : start + len(chunk)] = [content_hash(example) for example in chunk]
            release_pages(raw.inputs)
        return hashes

    def count_distinct(self, raw: "Raw") -> np.ndarray:
        """Estimates from a sample how many different values each input takes."""
        sample = raw.inputs[:1000]
        values = sample.reshape(len(sample), -1)
        ordered = np.sort(values[:, :: 1 + values.shape[1] // 500], axis=0)
        return np.asarray(1 + (ordered[1:] != ordered[:-1]).sum(axis=0))

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        """Makes up valid input of the shape of `strength`, whose values run from 0 for faint to 1 for strong."""
        return np.asarray(2 * random.normal(size=strength.shape) * strength * scaling.std + scaling.mean)

    @property
    def column_names(self) -> tuple[str, ...]:
        return ()

    @property
    def column_kinds(self) -> dict[str, ColumnKind]:
        return {}

    def feature_spans(self) -> Mapping[str, Span]:
        """Says which features come from each column."""
        return {}

    def column_values(self, raw: "Raw", rows: np.ndarray) -> dict[str, ColumnValues]:
        """Returns the values of each column that `feature_spans` names."""
        return {}

    @property
    def vocabulary_sizes(self) -> dict[str, int]:
        """Each of the first features numbers the categories of one of these columns, and is below this size."""
        return {}

    @property
    def text_columns(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.column_kinds.items() if kind == "text")

    @property
    def takes_one_text(self) -> bool:
        return len(self.text_columns) == len(self.column_names) == 1

    def sparse_features(self, examples: Examples) -> "csr_array | None":
        """Returns the linear model's features, if they are too many for `linear_features` to hold."""
        return None

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        return np.asarray(x * np.array(scaling.scale, np.float32) + np.array(scaling.offset, np.float32))

    @property
    def image_shape(self) -> Shape | None:
        return None

    def require_images(self, key: KeyPath, complaint: str) -> "ImageEncoder":
        raise SettingError(key, complaint)

    def as_images(self, x: np.ndarray) -> list[np.ndarray]:
        """Returns each input as a picture with values from 0 to 1, or nothing if the inputs are not pictures."""
        return []

    def as_axes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """Returns each feature by name and in its own units, or nothing if they cannot be a chart's axes."""
        return {f"input {index}": values for index, values in enumerate(x.T)}

    def describe(self, raw: "Raw") -> str:
        return f"{counted(len(raw.rows), 'array')} of {show_shape(self.shape)}"

    def data_lines(self, raw: "Raw") -> list[str]:
        """Returns the lines that `init` adds to the config's data section."""
        return []

    def model_lines(self) -> list[str]:
        return [f"input: {list(self.shape)}"]

    def request_bodies(self) -> dict[str, Any]:
        """Returns the JSON Schema of what `serve` takes, by content type."""
        return json_rows({"type": "array", "items": {}, "description": f"Numbers, of shape {list(self.shape)}"})

    def form(self) -> dict[str, Any]:
        """Tells the page of `serve` what to show."""
        return {"type": "numbers", "shape": self.shape}

    def export_description(self) -> dict[str, Any]:
        return {}

    def snippet_imports(self) -> list[str]:
        return []

    def snippet(self) -> list[str]:
        """Returns lines of Python that make `x` from one example, as `transform` does, but without nnlab."""
        return [f"x = np.zeros({self.shape})  # one example"]


def json_rows(row: dict[str, Any]) -> dict[str, Any]:
    body = {"type": "object", "properties": {"rows": {"type": "array", "items": row}}, "required": ["rows"]}
    return {"application/json": {"schema": body}}


def source_lines(*functions: Callable[..., object]) -> list[str]:
    """Lets a snippet hold the very code that nnlab runs."""
    lines = (textwrap.dedent(inspect.getsource(function)).splitlines() for function in functions)
    return [line for own in lines for line in own if line != "@staticmethod"]
