"""For an Embedding, a text is the numbers of its words. 0 is padding, and 1 is any word that is not known."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nnlab.config.sections import Model
from nnlab.model.layers.base import Shape
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder, source_lines
from nnlab.preprocessing.encoders.text.base import TextEncoder
from nnlab.preprocessing.encoders.text.words import words_of
from nnlab.preprocessing.examples import Examples, Store
from nnlab.preprocessing.raw import Raw
from nnlab.settings import Size

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_UNKNOWN, _FIRST_WORD = 1, 2
_LONGEST_BY_DEFAULT = 500
_SHORTEST_BY_DEFAULT = 20


@dataclass(frozen=True)
class _Padded:
    """The padding goes in front, so that even a layer that has lost the mask ends on the words."""

    tokens: np.ndarray
    starts: np.ndarray
    length: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        places = self.starts[rows + 1, None] + np.arange(-self.length, 0)
        padded = np.where(places >= self.starts[rows, None], self.tokens[places.clip(0)], 0)
        return np.asarray(padded, np.float32)


class TextTokenEncoder(TextEncoder):
    kind: Literal["text_tokens"] = "text_tokens"  # type: ignore[assignment]
    tokens: Size
    """Every token is below this."""
    length: int = 0
    """A longer text is cut off after this many words. At 0, the training texts decide."""
    words: tuple[str, ...] = ()

    @property
    def shape(self) -> Shape:
        return (self.length,)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, _FIRST_WORD)}

    def known_words(self, column: str) -> dict[str, int]:
        return self._numbers

    def settled(self, model: Model) -> Model:
        return model.model_copy(update={"layers": (model.layers[0].with_padding_masked(), *model.layers[1:])})

    def fit(self, raw: Raw, rows: np.ndarray, standardize: bool = True) -> Encoder:
        from nnlab.preprocessing.encoders.text.ngrams import Numbered

        found = Numbered.of(words_of(" ".join(cells)) for cells in raw.inputs[rows].iter_rows())
        # Words that only one text has stay unknown, so that the network also learns what to make of a new word.
        words, _ = found.presence().commonest(self.tokens - _FIRST_WORD, 1 if len(rows) < 50 else 2)
        usual = int(np.clip(np.quantile(np.diff(found.starts), 0.95), _SHORTEST_BY_DEFAULT, _LONGEST_BY_DEFAULT))
        return TextTokenEncoder(**self._own_settings(), tokens=self.tokens, words=words, length=self.length or usual)

    def transform(self, raw: Raw) -> Store:
        self._tell_surprises(raw)
        # An empty text is one unknown word, since Keras's mean of no steps is not a number.
        texts = (words_of(" ".join(cells))[: self.length] or [""] for cells in raw.inputs.iter_rows())
        tokens = [np.array([self._numbers.get(word, _UNKNOWN) for word in words], np.int32) for words in texts]
        return _Padded(np.concatenate(tokens), np.cumsum([0, *map(len, tokens)]), self.length)

    def notes(self, raw: Raw) -> dict[int, list[str]]:
        notes = super().notes(raw)
        for row, cells in enumerate(raw.inputs.iter_rows()):
            if (count := len(words_of(" ".join(cells)))) > self.length:
                notes[row].append(f"The model reads only the first {self.length:,} of the text's {count:,} words.")
        return notes

    def feature_spans(self) -> dict[str, slice]:
        return {" and ".join(self.column_names): slice(0, self.length)}

    def sparse_features(self, examples: Examples) -> "csr_array":
        """Marks the words that each text has, in a vector of length 1."""
        from scipy.sparse import csr_array, vstack

        def marked(x: np.ndarray) -> csr_array:
            x = x.reshape(len(x), -1)
            rows, places = np.nonzero(x)
            has = csr_array((np.ones(len(rows), bool), (rows, x[rows, places].astype(int))), (len(x), self.tokens))
            return csr_array(has / np.sqrt(has.sum(axis=1))[:, None], dtype=np.float32)

        return vstack(list(map(marked, examples.chunks())), "csr")

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        x = random.integers(1, self.tokens, strength.shape)
        x[::2, : self.length // 2] = 0
        return x

    def export_description(self) -> dict[str, Any]:
        return {"columns": self.column_names, "words": self.words}

    def snippet(self) -> list[str]:
        return [
            self._sample_line(),
            *source_lines(words_of),
            f'numbers = {{word: number for number, word in enumerate(about["input"]["words"], {_FIRST_WORD})}}',
            'words = words_of(" ".join(row[name] or "" for name in about["input"]["columns"]))',
            f"x = [numbers.get(word, {_UNKNOWN}) for word in words[:{self.length}]] or [{_UNKNOWN}]",
            f"x = [0] * ({self.length} - len(x)) + x",
        ]
