"""These NumPy functions bear the names of `keras.ops`, so that a head's formulas are written once for both."""

from typing import Literal

import numpy as np
from numpy import abs, clip, concatenate, isnan, log, mean, reshape, sign, square, sum, where

__all__ = ["abs", "clip", "concatenate", "isnan", "log", "mean", "reshape", "sign", "square", "sum", "where"]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(log_softmax(logits)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def relu(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, 0))


def binary_crossentropy(targets: np.ndarray, logits: np.ndarray, from_logits: Literal[True]) -> np.ndarray:
    return np.asarray(np.logaddexp(0, logits) - targets * logits)


def stop_gradient(x: np.ndarray) -> np.ndarray:
    return x
