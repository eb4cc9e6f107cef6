"""Full MNIST and Fashion-MNIST are found on this machine or downloaded, and are checked either way."""

import hashlib
import os
import sys
from pathlib import Path

import numpy as np

from nnlab.cache import writable_cache
from nnlab.console import notice, progress
from nnlab.data.readers.idx import idx_files, idx_header, read_idx
from nnlab.data.readers.npz import read_npz
from nnlab.errors import InputError, MissingSet
from nnlab.files import writing
from nnlab.machine import cache_folder
from nnlab.shell import command_line, setting_variable

Arrays = dict[tuple[str, str], np.ndarray]

FILES = {
    ("train", "images"): "train-images-idx3-ubyte",
    ("train", "labels"): "train-labels-idx1-ubyte",
    ("test", "images"): "t10k-images-idx3-ubyte",
    ("test", "labels"): "t10k-labels-idx1-ubyte",
}
# These follow the order of FILES. They hash the unpacked bytes, since copies are compressed differently.
_SHA256 = {
    "mnist": (
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
    "fashion_mnist": (
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
}
_ADDRESSES = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",  # TensorFlow Datasets uses this one.
    ),
    "fashion_mnist": (
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
}
_DEBIAN_COPY = Path("/usr/share/datasets/fashion-mnist")
_CONNECT_SECONDS, _READ_SECONDS = 10, 30
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_LARGEST_DOWNLOAD = 64_000_000


def _checked(name: str, key: tuple[str, str], array: np.ndarray, origin: object) -> np.ndarray:
    digest = hashlib.sha256(idx_header(array))
    digest.update(np.ascontiguousarray(array).data)
    if digest.hexdigest() != dict(zip(FILES, _SHA256[name], strict=True))[key]:
        raise InputError(f"{origin} is not {name}'s {FILES[key]}: its checksum differs. Replace or remove it.")
    return array


def _read_copy(name: str, place: Path) -> Arrays | None:
    if place.suffix == ".npz" and place.is_file():
        saved = read_npz(place)
        arrays = {(split, kind): saved.get(f"{'x' if kind == 'images' else 'y'}_{split}") for split, kind in FILES}
        return {key: _checked(name, key, np.asarray(array, np.uint8), place) for key, array in arrays.items()}
    files = idx_files(place)
    if len(files) < len(FILES):
        return None
    return {key: _checked(name, key, read_idx(path), path) for key, path in files.items()}


def find_copy(name: str) -> Arrays | None:
    """A damaged copy under NNLAB_DATA is an error, since the user chose it; any other is passed over."""
    if chosen := os.environ.get("NNLAB_DATA"):
        for folder in dict.fromkeys([name, name.replace("_", "-")]):
            if arrays := _read_copy(name, Path(chosen).expanduser() / folder):
                return arrays
    keras_cache = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras") / "datasets"
    others = [keras_cache / "mnist.npz"] if name == "mnist" else [keras_cache / "fashion-mnist", _DEBIAN_COPY]
    for place in [cache_folder() / name, *others]:
        try:
            if arrays := _read_copy(name, place):
                return arrays
        except InputError as damage:
            notice(f"Passing over a damaged copy. {damage}")
    return None


def _first_cause(error: BaseException) -> str:
    """Returns the error that began a chain, since the client wraps it in several of its own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _fetch(address: str, file: Path) -> None:
    # Unlike urllib, requests brings its own certificates, and python.org's Python for macOS has none.
    import requests
    import urllib3

    retries = urllib3.Retry(
        total=3,
        connect=1,
        backoff_factor=0.5,
        status_forcelist=_PASSING_STATUSES,
        raise_on_status=False,
        respect_retry_after_header=False,  # Another address may answer long before that.
    )
    try:
        with requests.Session() as session, file.open("xb") as saved:
            session.mount(address, requests.adapters.HTTPAdapter(max_retries=retries))
            session.headers["Accept-Encoding"] = "identity"
            response = session.get(address, stream=True, timeout=(_CONNECT_SECONDS, _READ_SECONDS))
            with response:
                if not response.ok:
                    raise InputError(f"{address}: {response.status_code} {response.reason}")
                notice(f"Downloading {address}")
                with progress(address.rpartition("/")[2], response.raw.length_remaining) as advance:
                    while saved.tell() < _LARGEST_DOWNLOAD and (chunk := response.raw.read(1 << 16)):
                        advance(saved.write(chunk))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise InputError(f"{address}: {_first_cause(error)}") from error


def _ways_out(name: str, address: str) -> str:
    files = f"{address}{{{','.join(FILES.values())}}}.gz"
    curl = "curl.exe" if sys.platform == "win32" else "curl"  # PowerShell 5 has a curl of its own.
    ways = {
        "Train on the small sample in the package": f"{MissingSet.COMMAND} data.source={name}_sample",
        f"Name a folder that holds {name}/ with its four IDX files": setting_variable("NNLAB_DATA", "FOLDER"),
        "Fetch the files by another route": command_line(
            curl, "--create-dirs", "--output-dir", cache_folder() / name, "-fO", files
        ),
    }
    if name == "fashion_mnist":
        ways["On Debian or Ubuntu"] = "sudo apt-get install dataset-fashion-mnist"
    return "".join(f"\n{way}:\n  {line}" for way, line in ways.items())


def download(name: str) -> Arrays:
    mirror = os.environ.get("NNLAB_MIRROR")
    addresses = [f"{mirror.rstrip('/')}/{name}/"] if mirror else _ADDRESSES[name]
    arrays: Arrays = {}
    failures = ""
    for address in addresses:
        try:
            for key in [key for key in FILES if key not in arrays]:
                with writing(writable_cache() / name / f"{FILES[key]}.gz") as scratch:
                    _fetch(f"{address}{FILES[key]}.gz", scratch)
                    arrays[key] = _checked(name, key, read_idx(scratch), f"The download from {address}")
            return arrays
        except InputError as failure:
            failures += f"\n  {failure}"
    advice = _ways_out(name, addresses[0])
    raise MissingSet(f"{name} is not on this machine, and the download failed:{failures}{advice}")
