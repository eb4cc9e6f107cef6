import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_weights, dense, load, nnlab, probabilities, refusal, sample, write_config

from nnlab.data.readers.idx import idx_header
from nnlab.data.sampling import draw, join_groups

X, Y = (array[:300] for array in sample())
PARTS = {"x_train": X[:200], "y_train": Y[:200], "x_test": X[200:], "y_test": Y[200:]}


def write_idx():
    Path("idx").mkdir()
    for name, array in zip(
        ["train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"], PARTS.values(), strict=True
    ):
        Path(f"idx/{name}-ubyte.gz").write_bytes(
            gzip.compress(idx_header(array.astype("uint8")) + array.astype("uint8").tobytes())
        )


def write_pixel_table(path, x, y):
    pl.DataFrame({"label": y} | {f"pixel{n}": column for n, column in enumerate(x.reshape(-1, 784).T)}).write_csv(path)


def test_every_container_gives_the_same_examples():
    write_idx()
    np.savez("keras.npz", **PARTS, target_train_names=["a"])
    np.savez("onehot.npz", **PARTS | {name: np.eye(10)[PARTS[name]] for name in ("y_train", "y_test")})
    np.savez("torch.npz", **PARTS | {name: PARTS[name][:, None] for name in ("x_train", "x_test")})
    Path("npy").mkdir()
    for name, array in PARTS.items():
        np.save(f"npy/{name.replace('x', 'X')}", array)
    np.save("npy/y_train_pred", Y[:200] * 0)
    write_pixel_table("train.csv", X[:200], Y[:200])
    write_pixel_table("test.csv", X[200:], Y[200:])
    datasets = [load(source) for source in ("idx", "keras.npz", "onehot.npz", "torch.npz", "npy")]
    for dataset in [*datasets, load("train.csv", test="test.csv"), load("npy/X_train.npy", test="npy/X_test.npy")]:
        np.testing.assert_array_equal(dataset.train.x(slice(None)), X[:200, ..., None])
        np.testing.assert_array_equal(dataset.test.y, Y[200:])
        assert dataset.preprocessor.scaling.std == (255,)


def test_a_model_of_images_takes_a_table_of_pixels(digits_run):
    write_pixel_table("pixels.csv", X, Y)
    expected = probabilities(nnlab("predict", digits_run, "--test-index", "0-299", "--json"))
    np.testing.assert_allclose(probabilities(nnlab("predict", digits_run, "pixels.csv", "--json")), expected, atol=1e-6)
    assert (
        nnlab("evaluate", digits_run, "pixels.csv", "--json").json["accuracy"] == (expected.argmax(axis=1) == Y).mean()
    )


def test_integer_and_one_hot_labels_train_alike():
    np.savez("integer.npz", x=X, y=Y)
    np.savez("onehot.npz", x=X, y=np.eye(10)[Y])
    for name in ("integer", "onehot"):
        nnlab("train", write_config([dense(10, "softmax")], f"{name}.npz", {"epochs": 1}), "--out", name)
    assert_same_weights("integer", "onehot")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": np.where(np.arange(300) == 41, 10, Y)}, 'mend the label "10", which 1 have, first at '),
        ({"x": X, "y": np.where(np.arange(300) == 41, -1, Y)}, "a.npz[41]"),
        (PARTS | {"y_test": np.where(np.arange(100) == 3, 12, Y[200:])}, 'test[3]: "12" is not a class'),
        ({"x": np.where(np.arange(300)[:, None, None] == 7, np.nan, X), "y": Y}, "a.npz[7]: it holds NaN"),
        ({"x": X, "y": Y[:-1]}, "300 examples, but 299 labels"),
        ({"x": X}, "has no labels"),
        ({"foo": X, "bar": Y}, "holds foo, bar; expected x and y"),
        ({"x": X, "y": np.array([{}] * 300)}, "Object arrays cannot be loaded"),
    ],
)
def test_bad_arrays(arrays, message):
    np.savez("a.npz", **arrays)
    assert message in refusal("train", write_config([dense(10, "softmax")], "a.npz"))


def test_a_file_sorted_by_class_is_split_in_proportion():
    y = np.repeat([0, 1, 2], [900, 80, 20])
    np.savez("a.npz", x=np.arange(1000.0), y=y)
    dataset = load("a.npz", validation=0.1, limit=350)
    counts = {part: np.bincount(examples.y).tolist() for part, examples in dataset.splits.items()}
    assert counts == {"train": [315, 28, 7], "validation": [90, 8, 2], "test": [180, 16, 4]}
    assert len({row for part in dataset.splits.values() for row in part.rows}) == 650
    assert dataset.preprocessor.scaling.mean == (pytest.approx(dataset.train.rows.mean()),)
    assert load("a.npz").test.rows.tolist() == dataset.test.rows.tolist() != load("a.npz", seed=1).test.rows.tolist()


def test_copied_rows_stay_together_but_chance_repeats_do_not():
    np.savez("copies.npz", x=np.tile(np.arange(100.0), 3), y=np.tile(np.arange(100) % 2, 3))
    dataset = load("copies.npz")
    assert (len(dataset.test), set(dataset.test.rows % 100) & set(dataset.train.rows % 100)) == (60, set())
    np.savez("gates.npz", x=np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), y=np.tile([0, 1, 1, 0], 25))
    assert set(load("gates.npz").train.rows % 4) == {0, 1, 2, 3}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30), st.integers(0, 60)), min_size=1), st.integers(0, 40))
def test_a_draw_parts_the_rows_keeps_groups_whole_and_spares_every_class(table, count):
    strata, *keys = np.array(table).T
    rows, groups = np.arange(len(table)), join_groups(keys, len(table))
    drawn, rest = draw(rows, count, strata, groups, np.random.RandomState(0), spare=True)
    assert sorted([*drawn, *rest]) == list(rows)
    assert not any(set(key[drawn]) & set(key[rest]) for key in keys)
    assert set(strata[np.unique(groups)]) <= set(strata[rest])
