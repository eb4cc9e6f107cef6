"""Image files become examples here, whether they lie in folders or are named in a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlab.console import notice
from nnlab.data.readers.folders import FileKind
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.images.store import Decoded, load_images
from nnlab.data.readers.images.survey import survey_images
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, SettingError, counted, listing
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.raw import Labels, Raw

_MAX_MODEL_PIXELS = 4096 * 4096


def image_encoder(request: ReadRequest, origin: str) -> ImageEncoder:
    """Returns the trained model's encoder, and refuses a model that does not take images."""
    assert request.encoder
    if not isinstance(request.encoder, ImageEncoder):
        raise InputError(f"{origin}: this model takes {request.encoder.takes}, not images.")
    return request.encoder


def _encoder_for(files: Sequence[str], request: ReadRequest, origin: str) -> tuple[ImageEncoder, bool]:
    if request.encoder:
        return image_encoder(request, origin), False
    given = request.model_shape or ()
    survey = survey_images(files)
    shape, is_for_backbone = (given, False) if len(given) > 1 else survey.usual_shape(request)
    shape = (*shape, 1) if len(shape) == 2 else shape
    if shape[2:] not in ((1,), (3,)) or shape[0] * shape[1] > _MAX_MODEL_PIXELS:
        problem = "images need [height, width, 1] or [height, width, 3], up to 4096×4096 pixels."
        raise SettingError(("model", "input"), problem)
    return ImageEncoder.model_validate(
        {"shape": shape, "resize": request.data.resize, "file_white": survey.white}
    ), is_for_backbone


def _add_conflicts(files: Sequence[str], digests: np.ndarray, labels: Labels, problems: Problems) -> None:
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    values = labels.values.reshape(len(files), -1)
    differing = np.flatnonzero((values != values[first[copy_of]]).any(axis=1) & (digests != 0))
    other = dict(zip(copy_of[differing].tolist(), differing.tolist(), strict=True))

    def detail(row: int) -> str:
        original = first[copy_of[row]]
        twin = original if (values[row] != values[original]).any() else other[copy_of[row]]
        return f"the same image as {files[twin]}, with another label"

    # Most real sets have a few. Unlike a file that cannot be read, they say nothing about the rest.
    rows = np.flatnonzero(np.isin(copy_of, copy_of[differing]))
    problems.add(rows, "copies with conflicting labels", detail, is_minor=len(rows) <= len(files) // 200)


def image_examples(
    files: Sequence[str], labels: Labels | None, origin: str, request: ReadRequest, problems: Problems | None = None
) -> Raw:
    if not files:
        raise InputError(f"{origin} holds no images ({listing(SUFFIXES, 4)}).")
    encoder, is_for_backbone = _encoder_for(files, request, origin)
    decoded = load_images(files, encoder, origin, will_recur=request.labelled)
    raw = decoded_examples(files, decoded, encoder, labels, origin, request, problems)
    return replace(raw, is_for_backbone=is_for_backbone)


def decoded_examples(
    files: Sequence[str],
    decoded: Decoded,
    encoder: ImageEncoder,
    labels: Labels | None,
    origin: str,
    request: ReadRequest,
    problems: Problems | None = None,
) -> Raw:
    problems = problems or Problems(origin, "image", files.__getitem__)
    # A table's row with no file is already among the problems.
    problems.add([row for row in sorted(decoded.errors) if files[row]], "unreadable images", decoded.errors.__getitem__)
    if labels:
        _add_conflicts(files, decoded.digests, labels, problems)
    skipped = problems.settle(len(files), request.data.skip_bad)
    for change, count in Counter(decoded.changes.values()).items():
        which = files[min(row for row, text in decoded.changes.items() if text == change)]
        notice(f"{which if count == 1 else counted(count, 'image')}: {change}.")
    pixels = decoded.pixels if encoder.white == 255 else decoded.pixels * np.float32(encoder.white / 255)
    return Raw(origin, encoder, pixels, labels, files.__getitem__, skipped=skipped, hashes=decoded.digests)


IMAGES = FileKind("images", SUFFIXES, image_examples)
