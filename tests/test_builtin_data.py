import functools
import gzip
import hashlib
import http.server
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from support import refusal, sample

from nnlab.data.builtin import published
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.builtin.loader import SAMPLES
from nnlab.data.readers.idx import idx_header
from nnlab.errors import InputError


def write_idx_folder(folder, arrays):
    folder.mkdir(parents=True)
    for key, name in published.FILES.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(idx_header(arrays[key]) + arrays[key].tobytes(), 1))


@pytest.fixture
def full_mnist(lacking):
    return published.find_copy("mnist") or lacking("needs the full MNIST; set NNLAB_DATA")


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    for variable in ("NNLAB_DATA", "NNLAB_CACHE", "KERAS_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))


@pytest.fixture
def mishaps():
    """The mirror meets its next requests with these, in order: a status, or "drop" to hang up."""
    return []


@pytest.fixture
def mirror(tmp_path, monkeypatch, mishaps):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not mishaps:
                super().do_GET()
            elif (mishap := mishaps.pop(0)) != "drop":
                self.send_error(mishap)

    handler = functools.partial(Handler, directory=tmp_path / "mirror")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("NNLAB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield tmp_path / "mirror"
        server.shutdown()


def not_mnist():
    return {(part, kind): np.zeros((2, 28, 28) if kind == "images" else 2, "uint8") for part, kind in published.FILES}


@pytest.mark.parametrize("name", ["mnist_sample", "fashion_mnist_sample"])
@pytest.mark.parametrize("part", ["train", "test"])
def test_samples_are_stratified(name, part):
    assert np.bincount(sample(name, part)[1]).tolist() == [getattr(BUILT_IN[name], part) // 10] * 10


def test_samples_take_three_megabytes_at_most():
    assert 0 < sum(path.stat().st_size for path in SAMPLES.iterdir()) <= 3_000_000


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist"])
def test_samples_are_real_and_keep_to_their_part(name, lacking):
    full = published.find_copy(name) or lacking(f"needs the full {name}; set NNLAB_DATA")
    for part in ("train", "test"):
        real = set(zip(map(bytes, full[part, "images"]), full[part, "labels"], strict=True))
        assert all((bytes(x), y) in real for x, y in zip(*sample(f"{name}_sample", part), strict=True))


def test_offline_gives_the_ways_out_and_never_the_sample(bare_machine):
    said = refusal("train", "mnist_mlp")
    assert "nnlab train mnist_mlp data.source=mnist_sample" in said
    assert "export NNLAB_DATA=" in said
    assert not Path("runs").exists()


def test_a_wrong_copy_is_named(bare_machine):
    write_idx_folder(Path(os.environ["NNLAB_DATA"], "mnist"), not_mnist())
    assert "idx1-ubyte.gz is not mnist's" in refusal("train", "mnist_mlp")


def test_a_wrong_download_is_not_kept(bare_machine, mirror):
    write_idx_folder(mirror / "mnist", not_mnist())
    with pytest.raises(InputError, match="checksum differs"):
        published.download("mnist")
    assert not list(Path(os.environ["NNLAB_CACHE"], "mnist").iterdir())


@pytest.fixture
def tiny_mnist(bare_machine, mirror, monkeypatch):
    """The mirror has a set of two images, whose checksums stand in for MNIST's."""
    write_idx_folder(mirror / "mnist", arrays := not_mnist())
    sums = [hashlib.sha256(idx_header(array) + array.tobytes()).hexdigest() for array in arrays.values()]
    monkeypatch.setitem(published._SHA256, "mnist", sums)


def test_a_download_outlasts_passing_failures(tiny_mnist, mishaps):
    mishaps += [503, "drop"]
    assert published.download("mnist")["train", "images"].shape == (2, 28, 28)
    assert mishaps == []


def test_a_failed_address_gives_way_to_the_next(tiny_mnist, monkeypatch):
    address = os.environ["NNLAB_MIRROR"]
    monkeypatch.delenv("NNLAB_MIRROR")
    monkeypatch.setitem(published._ADDRESSES, "mnist", [f"{address}/gone/"])
    with pytest.raises(InputError, match=r"gone/train-images-idx3-ubyte\.gz: 404 File not found"):
        published.download("mnist")
    published._ADDRESSES["mnist"].append(f"{address}/mnist/")
    assert published.download("mnist")["test", "labels"].tolist() == [0, 0]


def test_a_download_is_cached(full_mnist, bare_machine, mirror):
    write_idx_folder(mirror / "mnist", full_mnist)
    assert published.find_copy("mnist") is None
    published.download("mnist")
    shutil.rmtree(mirror)
    assert published.find_copy("mnist")["test", "labels"][:5].tolist() == [7, 2, 1, 0, 4]


def test_the_copy_in_the_keras_cache_serves(full_mnist, bare_machine):
    folder = Path(os.environ["KERAS_HOME"], "datasets")
    folder.mkdir(parents=True)
    np.savez(folder / "mnist.npz", **{f"{'xy'[kind == 'labels']}_{part}": a for (part, kind), a in full_mnist.items()})
    assert published.find_copy("mnist")["train", "labels"][:5].tolist() == [5, 0, 4, 1, 9]
