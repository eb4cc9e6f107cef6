"""These functions find which n-grams each of many texts has, as `ngrams_of` does for one, but in bulk."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from nnlab.preprocessing.encoders.text.words import character_ngrams, words_of


@dataclass(frozen=True)
class Numbered:
    """Lists of terms lie end to end here, each term as its number among the distinct ones."""

    terms: list[str]
    numbers: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, lists: Iterable[Iterable[str]]) -> "Numbered":
        number_of: dict[str, int] = defaultdict(count().__next__)
        pieces = [np.fromiter(map(number_of.__getitem__, terms), np.int32) for terms in lists]
        return cls(list(number_of), np.concatenate([np.empty(0, np.int32), *pieces]), np.cumsum([0, *map(len, pieces)]))

    def presence(self) -> "Presence":
        shape = len(self.starts) - 1, len(self.terms)
        matrix = csr_array((np.ones(len(self.numbers), bool), self.numbers.copy(), self.starts.copy()), shape)
        matrix.sum_duplicates()
        return Presence(self.terms, matrix)

    def with_pairs(self) -> "Numbered":
        """Each term is followed by the pair that it makes with the next. The last of a list is only repeated."""
        is_last = np.zeros(len(self.numbers), bool)
        is_last[self.starts[1:][np.diff(self.starts) > 0] - 1] = True
        keys = self.numbers.astype(np.int64) * len(self.terms) + np.roll(self.numbers, -1)
        distinct, pair_of = np.unique(keys[~is_last], return_inverse=True)
        firsts, seconds = (half.tolist() for half in np.divmod(distinct, max(len(self.terms), 1)))
        pairs = [f"{self.terms[first]} {self.terms[second]}" for first, second in zip(firsts, seconds, strict=True)]
        numbers = np.column_stack([self.numbers, self.numbers])
        numbers[~is_last, 1] = len(self.terms) + pair_of
        return Numbered(self.terms + pairs, numbers.ravel(), 2 * self.starts)


@dataclass(frozen=True)
class Presence:
    terms: list[str]
    matrix: csr_array
    """It has a row for each text, and a column for each term."""

    def commonest(self, most: int, fewest_texts: int) -> tuple[list[str], np.ndarray]:
        """Returns the terms that the most texts have, and how many have each. The alphabet settles a tie."""
        counts = np.bincount(self.matrix.indices, minlength=len(self.terms))
        candidates = np.array(sorted(np.flatnonzero(counts >= fewest_texts).tolist(), key=self.terms.__getitem__), int)
        chosen = candidates[np.argsort(-counts[candidates], kind="stable")[:most]]
        return [self.terms[index] for index in chosen.tolist()], counts[chosen]

    def of_known(self, number_of: dict[str, int]) -> csr_array:
        """Returns the matrix with a column for each known term, in their own order."""
        numbers = np.array([number_of.get(term, -1) for term in self.terms], np.int32)
        known = np.flatnonzero(numbers >= 0)
        matrix = self.matrix[:, known]
        return csr_array(
            (matrix.data, numbers[known][matrix.indices], matrix.indptr), (matrix.shape[0], len(number_of))
        )


def find_ngrams(texts: Sequence[str]) -> tuple[Presence, Presence]:
    words = Numbered.of(map(words_of, texts))
    # Each distinct word is taken apart only once.
    in_words = Numbered.of(map(character_ngrams, words.terms)).presence()
    return words.with_pairs().presence(), Presence(in_words.terms, words.presence().matrix @ in_words.matrix)
