"""A text's n-grams and the other columns' features make one long vector, which is nearly all zeros."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nnlab.config.sections import Model
from nnlab.errors import InputError, SettingError, listing
from nnlab.model.layers.base import Shape
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder, source_lines
from nnlab.preprocessing.encoders.columns.text import TextColumnEncoder
from nnlab.preprocessing.encoders.text.base import TextEncoder
from nnlab.preprocessing.encoders.text.tokens import TextTokenEncoder
from nnlab.preprocessing.encoders.text.words import character_ngrams, ngrams_of, words_of
from nnlab.preprocessing.examples import Examples, Store
from nnlab.preprocessing.raw import Raw

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_USUAL_TERMS = 10_000
"""A Dense layer goes through all the features of every example, so it gets no more n-grams than this."""
_FIRST_LAYER = ("model", "layers", 0)


@dataclass(frozen=True)
class _Vectors:
    blocks: list["csr_array"]
    """Each column of the table has its own features here."""

    def __len__(self) -> int:
        return int(self.blocks[0].shape[0])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([block[rows].toarray() for block in self.blocks])


@dataclass(frozen=True)
class _Pairs(_Vectors):
    counts: list[int]
    """Each column has this many pairs. Those that it does not need have a weight of 0."""

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        pairs = np.zeros((len(rows), sum(self.counts), 2), np.float32)
        first_pair = first_feature = 0
        for block, count in zip(self.blocks, self.counts, strict=True):
            batch, own = block[rows], pairs[:, first_pair : first_pair + count]
            is_used = np.arange(count) < np.diff(batch.indptr)[:, None]
            own[..., 0][is_used], own[..., 1][is_used] = batch.indices + first_feature, batch.data
            first_pair, first_feature = first_pair + count, first_feature + block.shape[1]
        return pairs


class NgramEncoder(TextEncoder):
    """This form is the whole vector, for a network that starts with a Dense layer."""

    kind: Literal["ngrams"] = "ngrams"  # type: ignore[assignment]
    most_features: int = 0
    """The n-grams get what the other columns leave of this. At 0, each text has its usual number."""

    words_share_weight = True

    @property
    def feature_count(self) -> int:
        return sum(column.sparse_width for column in self.columns)

    @property
    def shape(self) -> Shape:
        return (self.feature_count,)

    def _spans(self, widths: list[int]) -> dict[str, slice]:
        ends = zip(self.column_names, widths, accumulate(widths), strict=True)
        return {name: slice(end - width, end) for name, width, end in ends}

    def feature_spans(self) -> dict[str, slice]:
        return self._spans([column.sparse_width for column in self.columns])

    def known_words(self, column: str) -> dict[str, int]:
        own = self.columns[self.column_names.index(column)]
        assert isinstance(own, TextColumnEncoder)
        return own.vocabularies[0].numbers

    def as_pairs(self, most_features: int) -> "NgramPairEncoder":
        return NgramPairEncoder(**self._own_settings(), most_features=most_features)

    def for_model(self, model: Model) -> Encoder:
        first = model.layers[0]
        if first.sparse_features:
            return self.as_pairs(first.sparse_features)
        if not first.vocabulary_size:
            return self
        if others := [name for name in self.column_names if name not in self.text_columns]:
            raise SettingError(
                _FIRST_LAYER,
                f"an Embedding takes only text, but the table also has {listing(others)}. Leave those out with "
                "data.ignore, or start with an EmbeddingBag, which takes both; nnlab init writes such a network.",
            )
        if first.vocabulary_size < 3:
            raise SettingError((*_FIRST_LAYER, "input_dim"), "this leaves no room for words. Try input_dim: 10000.")
        length = math.prod(model.input) if model.input else 0
        return TextTokenEncoder(**self._own_settings(), tokens=first.vocabulary_size, length=length)

    def fit(self, raw: Raw, rows: np.ndarray, standardize: bool = True) -> Encoder:
        times, cells = None if raw.times is None else raw.times[rows], raw.inputs[rows].get_columns()
        others = [
            column if column.name in self.text_columns else column.fit(values, standardize, times)
            for column, values in zip(self.columns, cells, strict=True)
        ]
        needed = sum(column.sparse_width for column in others if column.name not in self.text_columns)
        most = (self.most_features - needed) // len(self.text_columns) if self.most_features else _USUAL_TERMS
        if most < 1:
            problem = f"the other columns need {needed:,} features, which leaves none for the text. Raise it."
            raise SettingError((*_FIRST_LAYER, "input_dim"), problem)
        columns = [
            TextColumnEncoder(name=column.name, most_terms=most).fit(values)
            if column.name in self.text_columns
            else column
            for column, values in zip(others, cells, strict=True)
        ]
        if not sum(column.sparse_width for column in columns):
            raise InputError(f"No two training texts of {raw.origin} have anything in common to learn from.")
        return self.model_copy(update={"columns": tuple(columns)})

    def _blocks(self, raw: Raw) -> list["csr_array"]:
        self._tell_surprises(raw)
        return [column.as_sparse(values) for column, values in zip(self.columns, raw.inputs.get_columns(), strict=True)]

    def transform(self, raw: Raw) -> Store:
        return _Vectors(self._blocks(raw))

    def sparse_features(self, examples: Examples) -> "csr_array":
        from scipy.sparse import hstack

        assert isinstance(examples.store, _Vectors)
        return hstack([block[examples.rows] for block in examples.store.blocks], "csr")

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        return np.asarray(strength * (random.random(strength.shape) < 0.02))

    def export_description(self) -> dict[str, Any]:
        features = []
        for column, span in zip(self.columns, NgramEncoder.feature_spans(self).values(), strict=True):
            features += [own | {"number": number} for number, own in enumerate(self._described(column), span.start)]
        return {"features": features}

    def _lines_to_pairs(self) -> list[str]:
        has_others = len(self.text_columns) < len(self.columns)
        return [
            self._sample_line(),
            *source_lines(words_of, character_ngrams, ngrams_of),
            "def text_pairs(f):",
            '    pairs, first = [], f["number"]',
            '    for found, vocabulary in zip(ngrams_of(row[f["column"]] or ""), f["vocabularies"]):',
            '        known = [index for index, term in enumerate(vocabulary["terms"]) if term in found]',
            '        weights = np.take(vocabulary["weights"], known)',
            '        pairs += zip(np.add(first, known), vocabulary["length"] * weights / np.linalg.norm(weights))',
            '        first += len(vocabulary["terms"])',
            '    return sorted(pairs, key=lambda pair: -pair[1])[: f["most_kept"]]',
            *(self.feature_function() if has_others else []),
            "pairs = []",
            'for f in about["input"]["features"]:',
            '    if f["kind"] == "text":',
            "        pairs += text_pairs(f)",
            *[
                "    elif value := feature(f, row):",
                '        pairs.append((f["number"] + value, 1) if "categories" in f else (f["number"], value))',
                '    elif "categories" in f:',
                '        pairs.append((f["number"], 1))',
            ]
            * has_others,
        ]

    def snippet(self) -> list[str]:
        return [
            *self._lines_to_pairs(),
            f"x = np.zeros({self.shape[0]})",
            "for number, value in pairs:",
            "    x[number] = value",
        ]


class NgramPairEncoder(NgramEncoder):
    """This form has a pair of a number and a value for each feature that is not 0, for an EmbeddingBag."""

    kind: Literal["ngram_pairs"] = "ngram_pairs"  # type: ignore[assignment]

    @property
    def shape(self) -> Shape:
        return (sum(column.most_nonzero for column in self.columns), 2)

    def feature_spans(self) -> dict[str, slice]:
        return self._spans([2 * column.most_nonzero for column in self.columns])

    def transform(self, raw: Raw) -> Store:
        return _Pairs(self._blocks(raw), [column.most_nonzero for column in self.columns])

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        x = strength * random.random(strength.shape) / math.sqrt(self.shape[0])
        x[..., 0] = random.integers(0, self.feature_count, x.shape[:-1])
        return np.asarray(x)

    def snippet(self) -> list[str]:
        return [*self._lines_to_pairs(), f"x = pairs + [(0, 0)] * ({self.shape[0]} - len(pairs))"]
