"""`nnlab predict` uses a run on new examples."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.data.readers.images import folders as images
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.sources import absence_of, read_split
from nnlab.data.readers.typed import read_typed
from nnlab.errors import InputError, quoted
from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.raw import Raw
from nnlab.shell import quote


@dataclass(frozen=True)
class Wanted:
    """These are the examples to predict. The results come in the order of the fields."""

    sources: Sequence[str] = ()
    typed: Sequence[str] = ()
    """Each is one example's values, such as `0,1`."""
    test_indices: Sequence[str] = ()
    """Each picks examples of the test set, such as `7`, `0,5` or `0-11`."""
    reading: Mapping[str, Any] | None = None


def _indices(texts: Sequence[str], count: int) -> np.ndarray:
    indices: list[int] = []
    for text in ",".join(texts).split(","):
        match = re.fullmatch(r"\s*([0-9]{1,12})(?:-([0-9]{1,12}))?\s*", text)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < count:
            raise InputError(
                f"--test-index: expected a number or a range from 0 to {count - 1}, such as 7 or 0-3, "
                f"but found {quoted(text)}."
            )
        indices += range(int(match[1]), int(match[2] or match[1]) + 1)
    return np.array(indices)


def _read(predictor: Predictor, wanted: Wanted) -> Iterator[Raw]:
    request = predictor.request(False, wanted.reading)
    if problem := next(filter(None, map(absence_of, wanted.sources)), None):
        is_for_text = predictor.preprocessor.inputs.takes_one_text
        raise InputError(problem + (' To type a text, write --input "your text".' if is_for_text else ""))
    # Image files are read together, so that their errors are listed together.
    for are_images, group in groupby(wanted.sources, lambda source: Path(source).suffix.lower() in SUFFIXES):
        sources = list(group)
        if are_images:
            yield images.image_examples(sources, None, str(Path(sources[0]).parent), request)
        else:
            yield from (read_split(source, request, "test") for source in sources)
    yield from (read_typed(text, request) for text in wanted.typed)


def predict(predictor: Predictor, wanted: Wanted) -> Predictions:
    if not (wanted.sources or wanted.typed or wanted.test_indices):
        has_test_set = not predictor.run or "test" in predictor.run.record.examples
        example = (
            f", or try: nnlab predict {quote(predictor.name)} --test-index 0" if has_test_set else " after the run."
        )
        raise InputError(f"Nothing to predict. Name files or a folder{example}")
    batches = list(map(predictor.preprocessor.transform, _read(predictor, wanted)))
    if wanted.test_indices:
        test = predictor.test_set()
        batches.append(test.subset(_indices(wanted.test_indices, len(test))))
    return predictor.predict(batches)
