"""A forecast's interval comes from the errors on validation at the same step ahead, in each window's own scale."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.scoring.conformal import LEVEL, PredictionIntervals


@dataclass(frozen=True)
class StepIntervals:
    offsets: np.ndarray
    """The first row holds each step's low end, and the second its high end."""

    @classmethod
    def fit(cls, preprocessor: Preprocessor, examples: Examples, outputs: np.ndarray) -> Self | None:
        errors = examples.y - outputs
        if len(errors) < 2 or np.isnan(errors).all(axis=0).any():
            return None
        # Overlapping forecasts share their errors, so a few of them understate how far others may stray.
        independent = len(errors) / math.sqrt(errors.shape[1])
        caution = 1 + 2 / independent
        low, high = np.nanquantile(errors, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        if independent < 30:  # So few cannot show a lopsided spread either.
            high = np.nanquantile(abs(errors), LEVEL, axis=0, method="higher")
            low = -high
        return cls(caution * np.array([low.clip(max=0), high.clip(0)]))

    def bounds(self, preprocessor: Preprocessor, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs + self.offsets[:, None])


Intervals = PredictionIntervals | StepIntervals


def intervals_for(preprocessor: Preprocessor) -> type[Intervals]:
    return StepIntervals if preprocessor.target.task == "forecast" else PredictionIntervals
