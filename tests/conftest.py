import gc
import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from support import nnlab, write_config

from nnlab.backend import load_backend

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--everything", action="store_true", help="run the slow tests, and fail on a missing resource")
    parser.addoption("--stepper", choices=["cpu", "xla", "mirrored", "jax"], default="cpu", help="for test_stepper.py")


def pytest_configure(config):
    # Both cores are busy with tests, so BLAS threads that wait by spinning only take time from them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if config.getoption("numprocesses", None):  # This process only hands out tests; its workers have no such option.
        return
    # As in the real command: TensorFlow makes many objects and little garbage.
    gc.set_threshold(200_000)
    # Test modules import Keras themselves, so nnlab has to set it up first.
    stepper = config.getoption("--stepper")
    load_backend("jax" if stepper == "jax" else "tensorflow")
    if stepper != "jax":
        start_tensorflow(logical_cpus=2 if stepper == "mirrored" else 1)


def start_tensorflow(logical_cpus):
    """TensorFlow fixes its threads and its allocator at its first operation, so no test's order may decide them."""
    import tensorflow as tf

    if logical_cpus > 1:
        (processor,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * logical_cpus)
    if tf.config.list_physical_devices("GPU"):  # nnlab must be the first to touch a GPU, or all its memory is taken.
        return
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(2)
    # oneDNN's own allocator retries for ten seconds before it runs out of memory. Child processes still use it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
        tf.ones((1000, 1000))


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--everything"):
        pytest.skip("is slow: make test PYTEST=--everything")


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["NNLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["NNLAB_MIRROR"] = "http://127.0.0.1:9"  # No test may reach for the real download addresses.


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def everything(request):
    if not request.config.getoption("--everything"):
        pytest.skip("needs a full data set or a download, and minutes: make test PYTEST=--everything")


@pytest.fixture(scope="session")
def lacking(request):
    """Call with the reason when the machine lacks something: a skip, but in CI a failure."""
    return pytest.fail if request.config.getoption("--everything") else pytest.skip


@pytest.fixture(scope="module")
def browser(lacking):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def digits_run(tmp_path_factory):
    """The first worker that needs it trains it, and each gets a copy."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared_digits"
    layers = [
        {"type": "Conv2D", "filters": 12, "kernel_size": 5, "activation": "relu"},
        {"type": "MaxPooling2D", "pool_size": 3},
        "Flatten",
        {"type": "Dense", "units": 10, "activation": "softmax"},
    ]
    recipe = {"epochs": 4, "optimizer": {"type": "Adam", "learning_rate": 0.01}, "schedule": "cosine"}
    with FileLock(f"{shared}.lock"):
        if not shared.exists():
            folder = tmp_path_factory.mktemp("training")
            nnlab(
                "train", write_config(layers, "mnist_sample", recipe, folder / "digits.yaml"), "--out", folder / "run"
            )
            (folder / "run").rename(shared)
    return shutil.copytree(shared, tmp_path_factory.mktemp("digits") / "run")
