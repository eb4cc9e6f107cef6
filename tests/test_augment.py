import numpy as np
import pytest
from keras import ops

from nnlab.backend.step.augment import augment
from nnlab.backend.step.kernels import PlainKernels
from nnlab.backend.step.random_stream import RandomStream
from nnlab.backend.tensorflow.cpu_kernels import CpuKernels
from nnlab.config.recipe import Augment

COUNT = 400


def changed(image, step=0, span=None, **settings):
    stream = RandomStream(ops.array(step, "int32"), COUNT, span)
    images = np.tile(image[None, ..., None], (COUNT if span is None else span[1] - span[0], 1, 1, 1))
    fast, plain = (
        augment(images, images.shape[1:], Augment(**settings), stream, 3, k()) for k in (CpuKernels, PlainKernels)
    )
    np.testing.assert_allclose(fast, plain, atol=1e-4)
    return np.array(fast)[..., 0]


def where_a_dot_goes(**settings):
    """Relative to the centre, for a dot 10 pixels to its right."""
    image = np.zeros((41, 51), "float32")
    image[19:22, 34:37] = 1
    images = changed(image, **settings)
    rows, columns = np.indices(image.shape)
    return [(images * axis).sum(axis=(1, 2)) / images.sum(axis=(1, 2)) for axis in (columns - 25, rows - 20)]


def test_flip():
    image = np.arange(12, dtype="float32").reshape(3, 4)
    images = changed(image, flip=True)
    mirrored = (images == image[:, ::-1]).all(axis=(1, 2))
    assert (images[~mirrored] == image).all()
    assert mirrored.mean() == pytest.approx(0.5, abs=0.08)


def test_shift():
    assert set(zip(*where_a_dot_goes(shift=2), strict=True)) == {(x, y) for x in range(8, 13) for y in range(-2, 3)}


def test_rotation():
    across, down = where_a_dot_goes(rotation=30)
    angles = np.degrees(np.arctan2(down, across))
    np.testing.assert_allclose(np.hypot(across, down), 10, atol=0.1)
    np.testing.assert_allclose([angles.min(), angles.max()], [-30, 30], atol=1.5)


def test_zoom():
    across, down = where_a_dot_goes(zoom=0.2)
    np.testing.assert_allclose([across.min(), across.max(), abs(down).max()], [8, 12, 0], atol=0.15)


def test_erasing():
    blank = changed(np.ones((20, 20), "float32"), erasing=0.25) == 0
    heights, widths = blank.any(axis=2).sum(axis=1), blank.any(axis=1).sum(axis=1)
    assert (blank.sum(axis=(1, 2)) == heights * widths).all()
    assert (heights > 0).mean() == pytest.approx(0.25, abs=0.07)
    assert heights.max() == 10


def test_draws_follow_the_step_and_not_the_shard():
    image = np.arange(64, dtype="float32").reshape(8, 8)
    np.testing.assert_array_equal(changed(image, 5, (10, 30), shift=2), changed(image, 5, shift=2)[10:30])
    assert (changed(image, 5, shift=2) != changed(image, 6, shift=2)).any()
