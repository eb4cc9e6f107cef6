"""`nnlab predict`: what a run makes of new examples."""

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
from nnlab.preprocessing.examples import Examples


@dataclass(frozen=True)
class Wanted:
    """What to predict; the results come in this order."""

    sources: Sequence[str] = ()
    typed: Sequence[str] = ()
    """Vectors such as `0,1`."""
    test_indices: Sequence[str] = ()
    """Each such as `7`, `0,5` or `0-11`."""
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


def _read(predictor: Predictor, wanted: Wanted) -> Iterator[Examples]:
    request = predictor.request(False, wanted.reading)
    if problem := next(filter(None, map(absence_of, wanted.sources)), None):
        raise InputError(problem)
    # Image files are read together, so that their faults are listed together.
    for are_images, group in groupby(wanted.sources, lambda source: Path(source).suffix.lower() in SUFFIXES):
        sources = list(group)
        if are_images:
            yield predictor.preprocessor.transform(
                images.image_examples(sources, None, str(Path(sources[0]).parent), request)
            )
        else:
            yield from (predictor.preprocessor.transform(read_split(source, request, "test")) for source in sources)
    for text in wanted.typed:
        yield predictor.preprocessor.transform(read_typed(text, request))
    if wanted.test_indices:
        test = predictor.test_set()
        yield test.subset(_indices(wanted.test_indices, len(test)))


def predict(predictor: Predictor, wanted: Wanted) -> Predictions:
    if not (wanted.sources or wanted.typed or wanted.test_indices):
        raise InputError(
            f"Nothing to predict. Name files or a folder, or try: nnlab predict {predictor.name} --test-index 0"
        )
    return predictor.predict(list(_read(predictor, wanted)))
