"""An autoencoder answers with each input's reconstruction error. An unusual input has a large one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.reconstruction import ReconstructionHead

_EXAMPLES_AT_ONCE = 2000
_MOST_KEPT = 60


@dataclass(frozen=True)
class Reconstructions(Predictions):
    first: np.ndarray | None = None
    """These are the first reconstructions, in the units and the shape of their inputs."""

    def pictures(self, x: np.ndarray) -> list[np.ndarray]:
        """Each input has its reconstruction beside it."""
        assert self.first is not None
        pairs = zip(self.encoder.as_images(x), self.encoder.as_images(self.first[: len(x)]), strict=True)
        return list(map(np.hstack, pairs))

    def records(self) -> Iterator[dict[str, Any]]:
        return (record | {"reconstruction_error": record["prediction"]} for record in super().records())


class Reconstructor(Predictor):
    def in_own_units(self, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        scaling = self.head.target.input_scaling or Scaling()
        return np.asarray(outputs.reshape(-1, len(scaling.std)) * scaling.std + scaling.mean).reshape(
            -1, *examples.shape
        )

    def predict(self, batches: Sequence[Examples]) -> Predictions:
        assert isinstance(self.head, ReconstructionHead)
        errors, first = [], list[np.ndarray]()
        for examples in batches:
            for rows in np.array_split(np.arange(len(examples)), math.ceil(len(examples) / _EXAMPLES_AT_ONCE)):
                outputs = self.head.outputs(self.logits(chunk := examples.subset(rows)))
                errors.append(self.head.errors(outputs, chunk.y))
                first.extend(self.in_own_units(chunk, outputs[: _MOST_KEPT - len(first)]))
        # The inputs are no "actual" values to set beside the answers.
        plain = [replace(examples, y=examples.y[:, :0]) for examples in batches]
        outputs = np.concatenate(errors)[:, None]
        return Reconstructions(self.preprocessor.inputs, self.head, plain, outputs, first=np.array(first))
