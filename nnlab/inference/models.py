"""A model turns inputs into logits, either in Keras or as an ONNX copy that needs no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from nnlab.backend import load_backend
from nnlab.compute import BackendName
from nnlab.errors import Failure
from nnlab.files import reading
from nnlab.machine import thread_budget
from nnlab.model.plan import Plan, logit_nodes
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head

if TYPE_CHECKING:
    from nnlab.backend.network import Network
    from nnlab.backend.probe import Probe


class Model(Protocol):
    @property
    def plan(self) -> Plan: ...

    def logits(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class OnnxModel:
    plan: Plan
    graph: bytes
    origin: str

    @cached_property
    def _function(self) -> Callable[[np.ndarray], np.ndarray]:
        from nnlab.model.onnx.runtime import onnx_function

        with reading(self.origin, "an ONNX model"):
            return onnx_function(self.graph)

    def logits(self, x: np.ndarray) -> np.ndarray:
        return self._function(x)


@dataclass(frozen=True)
class KerasModel:
    """Keras is loaded only when the network is first needed."""

    plan: Plan
    head: Head
    backend: BackendName | None
    load_network: Callable[[], "Network"]

    @cached_property
    def network(self) -> "Network":
        return self.load_network()

    @cached_property
    def probe(self) -> "Probe":
        return load_backend(self.backend).probe(self.network)

    @cached_property
    def _function(self) -> Callable[[np.ndarray], Any]:
        network = self.network
        return load_backend(self.backend).forward(network, logit_nodes(network.plan.nodes))

    def logits(self, x: np.ndarray) -> np.ndarray:
        function = self._function
        with load_backend(self.backend).full_precision():
            return np.asarray(function(x))

    def part(self, start: int) -> Self:
        return replace(self, plan=self.plan.part(start), load_network=lambda: self.network.part(start))

    def check_agreement(self, outputs: np.ndarray, x: np.ndarray, tolerance: float) -> float:
        """Returns how far a converted model's outputs lie from plain Keras's, as a share of the largest output."""
        network = self.network
        with load_backend(self.backend).full_precision():
            expected = self.head.from_keras_output(network.predict(x))
        if outputs.shape != expected.shape:
            raise ValueError(f"its output has shape {outputs.shape}, not {expected.shape}")
        difference = float(abs(outputs - expected).max() / max(abs(expected).max(), 1e-30))
        if not difference <= tolerance:
            raise ValueError(f"its outputs differ from Keras's by {difference:.1e} of their scale")
        return difference


def logits_of(model: Model, examples: Examples) -> np.ndarray:
    logits = np.concatenate(list(examples.map(model.logits, model.plan.inference_batch_size, thread_budget())))
    overflowed = np.flatnonzero(~np.isfinite(logits).reshape(len(logits), -1).all(axis=1))
    if len(overflowed):
        name = examples.name_of(int(examples.rows[overflowed[0]]))
        raise Failure(f"The model's output for {name} is not a finite number. Its values may be far too large.")
    return logits.astype(np.float64)
