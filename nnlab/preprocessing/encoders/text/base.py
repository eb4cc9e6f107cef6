"""A table with text is handed to a network in one of three forms. What they have in common is here."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from nnlab.errors import counted, quoted
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.encoders.text.words import SNIPPET_IMPORTS, words_of
from nnlab.preprocessing.raw import Raw


class TextEncoder(TableEncoder):
    is_from_files: bool = False
    """Each example was a file of its own."""

    takes = "text"
    words_share_weight: ClassVar[bool] = False
    """Where a text has a fixed weight in all, taking one word out gives the others more."""

    @abstractmethod
    def known_words(self, column: str) -> Mapping[str, int]:
        """Numbers the words that the model knows in this column, from the commonest. Pairs may be among them."""

    def _own_settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in TextEncoder.model_fields if key != "kind"}

    @property
    def vocabulary_sizes(self) -> dict[str, int]:
        return {}

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        """Where a model needs a few dense features, a text gives only its length."""
        return np.asarray(np.log1p(np.count_nonzero(x.reshape(len(x), -1), axis=1, keepdims=True)) / 3)

    def as_axes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def hash_examples(self, raw: Raw) -> np.ndarray:
        """Texts that differ only in letter case or spacing are copies."""
        cells = raw.inputs.get_columns()
        plain = [
            values.str.to_lowercase().str.replace_all(r"\s+", " ")
            for column, values in zip(self.columns, cells, strict=True)
            if column.name in self.text_columns
        ]
        return np.asarray(raw.inputs.with_columns(plain).hash_rows().to_numpy())

    def notes(self, raw: Raw) -> dict[int, list[str]]:
        notes = super().notes(raw)
        for name, values in zip(self.column_names, raw.inputs.get_columns(), strict=True):
            # Beside other columns, an empty text is nothing unusual.
            for row, text in enumerate(values if name in self.text_columns else ()):
                if not text and self.takes_one_text:
                    notes[row].append("The text is empty.")
                elif text and not any(word in self.known_words(name) for word in words_of(text[:2000])):
                    notes[row].append(f"No word of {quoted(name)} is one that the model knows.")
        return notes

    def describe(self, raw: Raw) -> str:
        return counted(len(raw.rows), "text") if self.takes_one_text else super().describe(raw)

    def data_lines(self, raw: Raw) -> list[str]:
        return [] if self.is_from_files else super().data_lines(raw)

    def request_bodies(self) -> dict[str, Any]:
        return super().request_bodies() | (
            {"text/plain": {"schema": {"type": "string"}}} if self.takes_one_text else {}
        )

    def snippet_imports(self) -> list[str]:
        return SNIPPET_IMPORTS
