import os
import shutil

import pytest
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
    # Test modules import Keras themselves, so nnlab has to set it up first.
    load_backend("jax" if config.getoption("--stepper") == "jax" else "tensorflow")
    if config.getoption("--stepper") == "mirrored":
        import tensorflow as tf

        (processor,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)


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
    folder = tmp_path_factory.mktemp("digits")
    layers = [
        {"type": "Conv2D", "filters": 12, "kernel_size": 5, "activation": "relu"},
        {"type": "MaxPooling2D", "pool_size": 3},
        "Flatten",
        {"type": "Dense", "units": 10, "activation": "softmax"},
    ]
    recipe = {"epochs": 4, "optimizer": {"type": "Adam", "learning_rate": 0.01}, "schedule": "cosine"}
    nnlab("train", write_config(layers, "mnist_sample", recipe, folder / "digits.yaml"), "--out", folder / "run")
    return folder / "run"
