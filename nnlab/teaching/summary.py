"""In a summary the config's expectation, the formula and Keras's count must all agree."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nnlab.config.expectations import Claim, claims, wrong_expectations
from nnlab.config.file import ConfigFile
from nnlab.config.open_lengths import STAND_IN
from nnlab.errors import KeyPath, dotted
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.layers.expect import OpenShape
from nnlab.model.plan import Node, Plan, walk
from nnlab.teaching.remarks import remarks
from nnlab.training.checks import training_bytes


@dataclass(frozen=True)
class Summary:
    file: ConfigFile
    plan: Plan
    train_examples: int | None
    keras_layers: dict[KeyPath, tuple[Shape, int]] | None = None
    keras_params: int | None = None
    has_stand_in: bool = False
    """The plan was made with a stand-in for each length that the input leaves open."""

    @cached_property
    def claims(self) -> dict[KeyPath, Claim]:
        return claims(self.plan, self.file.config, self.file.open_input)

    @property
    def input_shape(self) -> OpenShape:
        return self.file.open_input if self.has_stand_in and self.file.open_input else self.plan.input_shape

    def shape_of(self, node: Node) -> OpenShape:
        """Returns the node's output shape, with None where only a stand-in would be shown."""
        return self.claims[*node.path, "expect", "shape"].open_shape if self.has_stand_in else node.shape

    def receptive_field(self, node: Node) -> int | Shape | None:
        claim = self.claims.get((*node.path, "expect", "receptive_field"))
        return claim.actual if claim else None

    @property
    def remarks(self) -> list[str]:
        return remarks(self.plan)

    def keras_agrees(self, node: Node) -> bool:
        return self.keras_layers is None or self.keras_layers[node.path] == (node.shape, node.all_params)

    @property
    def mismatches(self) -> list[str]:
        where = self.file.origin.where
        found = wrong_expectations(self.file, self.plan)
        for node in walk(self.plan.nodes):
            if self.keras_layers and not self.keras_agrees(node):
                shape, params = self.keras_layers[node.path]
                found.append(
                    f"{where(node.path)}: {dotted(node.path)}: the formula gives {show_shape(node.shape)} and "
                    f"{node.all_params:,}, but Keras {show_shape(shape)} and {params:,}."
                )
        if self.keras_params not in (None, self.plan.params):
            found.append(f"The formulas add up to {self.plan.params:,}, but Keras counts {self.keras_params:,}.")
        return found

    @property
    def iterations(self) -> int | None:
        return self.train_examples and math.ceil(self.train_examples / self.file.config.train.batch_size)

    @property
    def training_bytes(self) -> int:
        return training_bytes(self.plan, self.file.config.train, self.train_examples)

    def as_json(self) -> dict[str, Any]:
        stated = self.claims
        layers = [
            {
                "type": node.layer.type,
                "path": node.key,
                "shape": self.shape_of(node),
                "size_formula": node.stats.size_formula,
                "receptive_field": self.receptive_field(node),
                "params": node.stats.params,
                "formula": node.stats.formula,
                "expected_params": stated[*node.path, "expect", "params"].expected,
                "expected_shape": stated[*node.path, "expect", "shape"].expected,
                "keras_params": self.keras_layers and self.keras_layers[node.path][1],
            }
            for node in walk(self.plan.nodes)
        ]
        return {
            "name": self.file.name,
            "params": self.plan.params,
            "ok": not self.mismatches,
            "trainable_params": self.plan.trainable_params,
            "expected_params": stated["model", "expect", "params"].expected,
            "keras_params": self.keras_params,
            "multiply_adds": self.plan.multiply_adds,
            "weight_bytes": self.plan.weight_bytes,
            "training_bytes": self.training_bytes,
            "iterations_per_epoch": self.iterations,
            "input": self.input_shape,
            "stand_in_length": STAND_IN if self.has_stand_in else None,
            "layers": layers,
            "mismatches": self.mismatches,
            "remarks": self.remarks,
        }
