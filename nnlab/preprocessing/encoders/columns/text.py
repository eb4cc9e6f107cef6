"""A text has a feature for each of its known n-grams. A rare n-gram weighs more, as in TF-IDF."""

from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nnlab.preprocessing.encoders.columns.base import ColumnEncoder
from nnlab.settings import Settings

if TYPE_CHECKING:
    from polars import Series
    from scipy.sparse import csr_array

_CHARACTER_SHARE = 0.3
"""Character n-grams get at most this share of the features."""
_LENGTHS = (1.0, 0.5)
"""The vector of a text's words has the first length, and that of its character n-grams the second."""
_MOST_NONZERO = 4000
_FEW_TEXTS = 50
_SHOWN_CHARACTERS = 100


class Vocabulary(Settings):
    terms: tuple[str, ...] = ()
    weights: tuple[float, ...] = ()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    def weighed(self, presence: "csr_array", length: float) -> "csr_array":
        """Returns each text's vector, scaled to this length."""
        vectors = presence.astype(np.float32)
        vectors.data = np.array(self.weights, np.float32)[vectors.indices]
        norms = np.sqrt(vectors.power(2).sum(axis=1))
        vectors.data *= length / np.repeat(norms, np.diff(vectors.indptr))
        return vectors


def _heaviest(vectors: "csr_array", most: int) -> "csr_array":
    vectors.sort_indices()
    for start, stop in pairwise(vectors.indptr.tolist()):
        if stop - start > most:
            vectors.data[start + np.argsort(-vectors.data[start:stop], kind="stable")[most:]] = 0
    vectors.eliminate_zeros()
    return vectors


class TextColumnEncoder(ColumnEncoder):
    kind: Literal["text"] = "text"
    most_terms: int = 0
    vocabularies: tuple[Vocabulary, ...] = ()
    """The first holds words and pairs of words, and the second character n-grams."""
    most_kept: int = 1
    """A text keeps only this many of its n-grams, the heaviest. Nearly every training text has no more."""

    is_ordered = False

    @property
    def width(self) -> int:
        return sum(len(vocabulary.terms) for vocabulary in self.vocabularies)

    @property
    def most_nonzero(self) -> int:
        return self.most_kept

    def _fit_present(self, values: "Series", standardize: bool) -> dict[str, Any]:
        from nnlab.preprocessing.encoders.text.ngrams import find_ngrams

        words, characters = find_ngrams(values.to_list())
        # What only one text has can tell nothing about another, unless the texts are very few.
        fewest = 1 if len(values) < _FEW_TEXTS else 2
        pieces = characters.commonest(int(_CHARACTER_SHARE * self.most_terms), fewest)
        found = words.commonest(self.most_terms - len(pieces[0]), fewest), pieces
        vocabularies = [
            Vocabulary(terms=terms, weights=(1 + np.log((1 + len(values)) / (1 + counts))).round(3).tolist())
            for terms, counts in found
        ]
        pairs = zip((words, characters), vocabularies, strict=True)
        sizes = sum(np.diff(presence.of_known(vocabulary.numbers).indptr) for presence, vocabulary in pairs)
        most_kept = int(np.clip(np.quantile(sizes, 0.99), 32, _MOST_NONZERO))
        return {"vocabularies": vocabularies, "most_kept": most_kept}

    def _typical(self, values: "Series") -> None:
        return None

    def as_sparse(self, values: "Series") -> "csr_array":
        from scipy.sparse import hstack

        from nnlab.preprocessing.encoders.text.ngrams import find_ngrams

        blocks = [
            vocabulary.weighed(presence.of_known(vocabulary.numbers), length)
            for presence, vocabulary, length in zip(
                find_ngrams(values.to_list()), self.vocabularies, _LENGTHS, strict=True
            )
        ]
        return _heaviest(hstack(blocks, "csr"), self.most_kept)

    def show(self, value: Any) -> str:
        text = " ".join(value[: 2 * _SHOWN_CHARACTERS].split())
        return text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 1]}…"

    def describe(self, values: "Series") -> str:
        return f"about {values.str.len_chars().median():,.0f} characters each"  # type: ignore[str-bytes-safe]

    def sample(self) -> str:
        return "Type your text here."

    def form_field(self) -> dict[str, Any]:
        return {"type": "text", "value": ""}

    def export_description(self) -> list[dict[str, Any]]:
        pairs = zip(self.vocabularies, _LENGTHS, strict=True)
        vocabularies = [vocabulary.model_dump() | {"length": length} for vocabulary, length in pairs]
        return [{"column": self.name, "kind": self.kind, "vocabularies": vocabularies, "most_kept": self.most_kept}]
