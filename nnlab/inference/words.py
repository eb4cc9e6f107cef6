"""A word's effect is how far the answer's logit moves when the word is taken out of a text, or stands alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from nnlab.console import gathering_notices
from nnlab.errors import quoted
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.encoders.text.base import TextEncoder
from nnlab.preprocessing.encoders.text.words import words_of
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.raw import Raw

_MOST_TRIED, _MOST_SHOWN, _MOST_OUTPUTS = 400, 12, 20
_COMMON_WORDS = 1500


@dataclass(frozen=True)
class TellingWords:
    column: str
    heading: str
    words: dict[str, float]


def _evidence(predictor: Predictor, cells: Mapping[str, Any], column: str, texts: Sequence[str]) -> np.ndarray:
    """Returns, for each text in the row's column, how much speaks for each class, label or target."""
    import polars as pl

    encoder, head = predictor.preprocessor.inputs, predictor.head
    types = {
        name: pl.String if kind in ("text", "category") else pl.Float64 for name, kind in encoder.column_kinds.items()
    }
    rows = pl.DataFrame({name: texts if name == column else [cell] * len(texts) for name, cell in cells.items()}, types)
    with gathering_notices():
        logits = predictor.logits(predictor.preprocessor.transform(Raw("the text", encoder, rows, None, str)))
    if not head.class_names:
        return np.asarray(head.outputs(logits))
    if not head.picks_one_class:
        return logits
    # Near certainty a probability hardly moves, but a class's lead over the others does.
    logits = np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits
    return np.asarray((logits - logits.mean(axis=1, keepdims=True)) * logits.shape[1] / (logits.shape[1] - 1))


def _cells(examples: Examples, index: int) -> dict[str, Any]:
    return {name: own.values[0] for name, own in examples.subset(np.array([index])).column_values().items()}


def word_effects(predictor: Predictor, examples: Examples, index: int, output: int) -> dict[str, dict[str, float]]:
    """Returns the words of each of a row's texts, from the one that moves this output most."""
    encoder, found = predictor.preprocessor.inputs, {}
    for column in encoder.text_columns:
        assert isinstance(encoder, TextEncoder)
        cells = _cells(examples, index)
        words = words_of(cells[column])
        tried = list(dict.fromkeys(words))[:_MOST_TRIED]
        texts = [" ".join(word for word in words if word != absent) for absent in (None, *tried)]
        whole, *without = _evidence(predictor, cells, column, texts)[:, output].tolist()
        effects = {word: whole - value for word, value in zip(tried, without, strict=True)}
        if encoder.words_share_weight:
            # A mildly good word would then seem to count against a very good text.
            empty, *alone = _evidence(predictor, cells, column, ["", *tried])[:, output].tolist()
            agreeing = (word for word, own in zip(tried, alone, strict=True) if (own - empty) * effects[word] >= 0)
            effects = {word: effects[word] for word in agreeing}
        found[column] = dict(sorted(effects.items(), key=lambda item: -abs(item[1])))
    return found


def find_telling_words(predictor: Predictor, examples: Examples) -> list[TellingWords]:
    """Returns the common words that speak most for each answer. Other columns keep the first example's values."""
    encoder, names, found = predictor.preprocessor.inputs, predictor.head.target.names, []
    for column in encoder.text_columns:
        assert isinstance(encoder, TextEncoder)
        words = list(islice((word for word in encoder.known_words(column) if " " not in word), _COMMON_WORDS))
        evidence = _evidence(predictor, _cells(examples, 0), column, ["", *words])
        sides = {f"For {name}": effects for name, effects in zip(names, (evidence[1:] - evidence[0]).T, strict=True)}
        if not predictor.head.class_names:
            effects = evidence[1:, 0] - evidence[0, 0]
            sides = {f"For a higher {names[0]}": effects, f"For a lower {names[0]}": -effects}
        for heading, effects in islice(sides.items(), _MOST_OUTPUTS):
            best = [index for index in np.argsort(-effects)[:_MOST_SHOWN] if effects[index] > 0]
            where = f", in {quoted(column)}" if len(encoder.text_columns) > 1 else ""
            found.append(TellingWords(column, heading + where, {words[index]: float(effects[index]) for index in best}))
    return found


def leading_words(effects: Mapping[str, float], sign: int) -> list[str]:
    """Returns the words that clearly push the answer one way, from the strongest."""
    largest = max(map(abs, effects.values()), default=0)
    return [word for word, effect in effects.items() if sign * effect > largest / 10]
