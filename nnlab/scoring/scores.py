"""A run keeps its score on each test example, so that two runs can be compared example by example."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.intervals import Verdict, paired_verdict
from nnlab.preprocessing.examples import Examples, content_hash
from nnlab.preprocessing.heads.base import Head


@dataclass(frozen=True)
class Scores:
    scores: np.ndarray
    clusters: np.ndarray
    identity: np.ndarray
    """This stands for the examples' rows and targets, however their inputs were encoded."""

    @classmethod
    def of(cls, head: Head, logits: np.ndarray, examples: Examples) -> Self:
        identity = np.array([content_hash(np.array(part, "<f8")) for part in (examples.rows, examples.y)], np.uint64)
        scores = head.example_scores(head.outputs(logits), examples.y)
        return cls(scores.astype(np.float32), examples.clusters().astype(np.int32), identity)

    def against(self, other: "Scores") -> Verdict | None:
        """Scores on different examples have no verdict."""
        if not np.array_equal(self.identity, other.identity):
            return None
        return paired_verdict(self.scores, other.scores, self.clusters)


@dataclass(frozen=True)
class ValidationOutputs:
    """A run keeps its outputs on validation. An ensemble's come from the member that did not learn from the row."""

    rows: np.ndarray
    outputs: np.ndarray
    y: np.ndarray
