import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import (
    COMMAND,
    ROOT,
    assert_same_weights,
    dense,
    nnlab,
    nnlab_process,
    read_csv,
    record_of,
    refusal,
    write_config,
)  # fmt: skip

SMOKE = ROOT / "configs/smoke/cnn.yaml"


def begin(*arguments, until):
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert any(until in line for line in process.stderr)
    return process


@pytest.mark.slow
def test_killed_runs_resume_to_the_same_weights():
    done = subprocess.run([sys.executable, ROOT / "scripts/soak.py", "--kills", "2"], capture_output=True, text=True)
    assert "2 of 2 resumed" in done.stdout, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT or SIGTERM to one process")
def test_signals_save_mid_epoch_and_a_second_writer_is_refused():
    layers = [dense(512, "relu"), {"type": "Dropout", "rate": 0.3}, dense(10, "softmax")]
    recipe = {"epochs": 12, "batch_size": 24, "schedule": "cosine"}
    config = write_config(layers, "mnist_sample", recipe)
    for number, command, cue in (
        (signal.SIGINT, ["train", config, "--out", "run"], "epoch  1/"),
        (signal.SIGTERM, ["resume", "run"], "epoch "),
    ):
        process = begin(*command, until=cue)
        assert "being written by another" in refusal("resume", "run")
        process.send_signal(number)
        assert process.communicate()[1].endswith("To go on:\n  nnlab resume run\n")
        assert (process.returncode, record_of("run")["status"]) == (130, "interrupted")
    unfinished = nnlab("evaluate", "run", "--json")
    assert "run is unfinished" in unfinished.err
    assert unfinished.json["accuracy"] > 0.8
    nnlab_process("resume", "run")
    nnlab_process("train", config, "--out", "undisturbed")
    assert_same_weights("run", "undisturbed")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_saves_members_that_train_side_by_side(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    layers = [dense(32, "relu"), {"type": "Dropout", "rate": 0.3}, dense(10, "softmax")]
    config = write_config(layers, "mnist_sample", {"epochs": 30, "batch_size": 16, "folds": 3})
    process = begin("train", config, "--out", "run", until="Training on")
    while process.poll() is None and not Path("run/checkpoint-2.npz").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("To go on:\n  nnlab resume run\n")
    assert len(list(Path("run").glob("checkpoint*.npz"))) == 3
    Path("run/checkpoint.npz").unlink()  # After a power cut, any of the members may be the one without.
    nnlab_process("resume", "run")
    nnlab_process("train", config, "--out", "whole")
    assert_same_weights("run", "whole")


def test_an_extended_run_equals_a_longer_one():
    settings = [SMOKE, "train.schedule=constant", "train.optimizer=rmsprop"]
    nnlab("train", *settings, "train.epochs=3", "--out", "long")
    nnlab("train", *settings, "train.epochs=1", "--out", "short")
    assert "already finished" in nnlab("resume", "short").err
    assert nnlab("resume", "short", "train.epochs=3", "--json").json["epochs"] == 3
    assert_same_weights("short", "long")
    assert Path("short/config.yaml").read_text() == Path("long/config.yaml").read_text()
    assert "cannot undo" in refusal("resume", "short", "train.epochs=2")
    assert "can change only" in refusal("resume", "short", "train.batch_size=8")


def test_a_better_best_survives_an_extension():
    data = {"source": "mnist_sample", "limit": 50, "validation": 0.1}
    recipe = {"epochs": 25, "optimizer": {"type": "Adam", "learning_rate": 0.02}, "early_stopping": {"patience": 99}}
    first = nnlab("train", write_config([dense(64, "relu"), dense(10)], data, recipe), "--out", "run", "--json").json
    shutil.copytree("run", "before")
    assert nnlab("resume", "run", "train.epochs=30", "--json").json["best_epoch"] == first["best_epoch"] < 20
    assert_same_weights("run", "before")


def test_changed_data_is_refused_and_moved_data_is_not():
    x = np.random.default_rng(0).normal(size=(50, 2))
    np.savez("a.npz", x=x, y=x[:, 0] > 0)
    nnlab("train", write_config([dense(2)], "a.npz", {"epochs": 1}), "--out", "run")
    shutil.copy("a.npz", "moved.npz")
    np.savez("a.npz", x=x + np.eye(50, 2), y=x[:, 0] > 0)
    assert "The data has changed" in refusal("resume", "run", "train.epochs=2")
    assert "The data has changed" in refusal("evaluate", "run")
    assert record_of("run")["status"] == "finished"
    assert nnlab("resume", "run", "train.epochs=2", "data.source=moved.npz", "--json").json["epochs"] == 2
    assert nnlab("evaluate", "run", "--json").json["examples"] == 10


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a process's file sizes")
@pytest.mark.slow
def test_a_full_disk_leaves_the_last_checkpoint():
    import resource

    nnlab("train", ROOT / "configs/smoke/mlp.yaml", "--out", "run")
    before = Path("run/checkpoint.npz").read_bytes()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = nnlab_process("resume", "run", "train.epochs=4", status=1, preexec_fn=limit_file_size)
    assert "checkpoint.npz: File too large." in result.err
    assert Path("run/checkpoint.npz").read_bytes() == before
    assert not list(Path("run").rglob(".partial*"))
    assert nnlab("resume", "run", "train.epochs=4", "--json").json["epochs"] == 4


def test_an_unwritable_folder():
    Path("file").touch()
    assert "Cannot make a run folder in file" in refusal("train", "softmax_toy", "--out", "file/run", status=1)


@pytest.mark.slow
def test_two_trainings_started_together_get_two_folders():
    processes = [subprocess.Popen([*COMMAND, "train", "softmax_toy", "--json"], stdout=subprocess.PIPE) for _ in "ab"]
    runs = sorted(json.loads(process.communicate()[0])["run"] for process in processes)
    assert runs == ["runs/softmax_toy-1", "runs/softmax_toy-2"]
    assert_same_weights(*runs)


def test_memory_is_flat_across_200_epochs(everything):
    process = begin("train", SMOKE, "train.epochs=260", "--out", "run", until="epoch ")
    memory = {}
    while process.poll() is None and len(memory) < 2:
        time.sleep(0.1)
        epoch = len(read_csv("run/history.csv")) if Path("run/history.csv").exists() else 0
        if epoch >= (10, 210)[len(memory)]:
            memory[epoch] = psutil.Process(process.pid).memory_info().rss
    process.communicate()
    early, late = memory.values()
    assert late - early < 20e6


@pytest.mark.parametrize("name", ["model.keras", "model.onnx", "weights.npz", "run.json", "config.yaml"])
@pytest.mark.parametrize("fault", ["truncated", "missing", "another run's"])
def test_a_bad_file_is_named(digits_run, name, fault):
    shutil.copytree(digits_run, "run")
    file = Path("run", name)
    if fault == "truncated":
        file.write_bytes(file.read_bytes()[:-200])
    else:
        file.unlink()
    if fault == "another run's":
        shutil.copy(ROOT / "tests/runs/v1/regression" / name, file)
    assert name in refusal("predict", "run", "--test-index", 0)


def test_resume_rebuilds_a_damaged_model_and_names_a_damaged_checkpoint(digits_run):
    shutil.copytree(digits_run, "run")
    Path("run/weights.npz").write_text("oops")
    nnlab("resume", "run")
    assert_same_weights("run", digits_run)
    content = bytearray(Path("run/checkpoint.npz").read_bytes())
    content[1000] ^= 1
    Path("run/checkpoint.npz").write_bytes(content)
    assert f"{Path('run/checkpoint.npz')}: cannot be read" in refusal("resume", "run", "train.epochs=5")


def test_a_newer_format_asks_for_an_upgrade(digits_run):
    shutil.copytree(digits_run, "run")
    Path("run/run.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade nnlab" in refusal("evaluate", "run")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").resolve(),)


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows, making a symbolic link takes a privilege")
def test_someone_elses_run_cannot_run_code_or_write_outside(digits_run):
    shutil.copytree(digits_run, "run")
    Path("outside").write_text("mine")
    for name in ("history.csv", "curves.png", "model.keras"):
        Path("run", name).unlink()
        Path("run", name).symlink_to("../outside")
    nnlab("resume", "run")
    np.savez("run/checkpoint.npz", position=np.array([Trap()]))
    assert "Object arrays cannot be loaded" in refusal("resume", "run", "train.epochs=5")
    Path("run/.lock").unlink(missing_ok=True)
    Path("run/.lock").symlink_to("../outside")
    assert "run/.lock" in refusal("resume", "run", status=1)
    assert Path("outside").read_text() == "mine"
    assert not Path("sprung").exists()
