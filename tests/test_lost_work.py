"""No command loses a user's file or a finished model, and a project can be moved."""

import contextlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import ROOT, assert_same_weights, dense, nnlab, nnlab_process, record_of, refusal, write_config

from nnlab import cache
from nnlab.cli.main import COMMANDS
from nnlab.cli.main import nnlab as command_group
from nnlab.errors import Interrupted
from nnlab.runs.folder import file_checksum
from nnlab.runs.record import read_record, write_record
from nnlab.runs.writer import RunWriter

FIXTURES = ROOT / "tests/runs/v3"
WRITERS = [
    ["init", "table.csv", "--target", "kind", "--output"],
    ["summary", "softmax_toy", "--blank", "--output"],
    ["train", "softmax_toy", "train.epochs=1", "--out"],
    ["refit", "binary", "--out"],
    ["predict", "binary", "--test-index", "0", "--output"],
    ["predict", "binary", "--test-index", "0", "--plot"],
    ["audit", "binary", "--output"],
    ["report", "binary", "--output"],
    ["report", "binary", "regression", "--output"],
    ["tune", "softmax_toy", "train.epochs=1", "--trials", "1", "--out"],
    ["lr-find", "softmax_toy", "--plot"],
    ["export", "binary", "--output"],
    ["import", "binary/model.keras", "--output"],
    ["schema", "--output"],
]


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_output_option_is_among_the_writers():
    options = {
        (name, f"--{parameter.name}")
        for name in COMMANDS
        for parameter in command_group.get_command(None, name).params
        if isinstance(parameter, click.Option) and isinstance(parameter.type, click.Path)
    }
    assert {one for one in options if one[1] not in ("--images", "--against")} == {(one[0], one[-1]) for one in WRITERS}


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0] + command[-1])
@settings(max_examples=12)
@given(
    st.sampled_from(["table.csv", "binary/history.csv", "binary/curves.png", "binary/config.yaml", "binary", "."])
    | st.builds(
        "".join, st.tuples(st.sampled_from(["mine", "mine/mine"]), st.sampled_from(["", ".csv", ".PNG", ".html"]))
    ),
    st.sampled_from(["", "", ".json", ".py", "/.lock", "/search.txt", "/run.json"]),
    st.sampled_from([b"x", b"id,prediction\n1,a\n", b"id,prediction,notes,checked\n1,a,,yes\n", b"<html>Mine"]),
)
@pytest.mark.slow
def test_no_output_option_loses_a_users_file(command, name, ending, content):
    shutil.rmtree("project", ignore_errors=True)
    shutil.copytree(FIXTURES, "project")
    with contextlib.chdir("project"):
        if name.startswith("mine"):
            Path(name + ending).parent.mkdir(parents=True, exist_ok=True)
            Path(name + ending).write_bytes(content)
        before = contents()
        nnlab(*command, name, status=None)
        after = contents()
    assert {path: after.get(path) for path in before} == before


@pytest.mark.parametrize("name", ["p.csv", "p.png", "p.jpg", "p.svg", "p.pdf"])
def test_an_earlier_output_is_replaced(name):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)
    written = []
    for rows in ("0", "0-2"):
        nnlab("predict", "binary", "--test-index", rows, "-o" if name == "p.csv" else "--plot", name)
        written.append(Path(name).stat().st_size)
    assert written[0] < written[1]


def test_pairs_of_ids_get_their_report():
    x = np.random.default_rng(0).integers(0, 9, (200, 2))
    np.savez("pairs.npz", x=x, y=x[:, 0] > x[:, 1])
    layers = [{"type": "Embedding", "input_dim": 9, "output_dim": 2}, "Flatten", dense(2)]
    nnlab("train", write_config(layers, "pairs.npz", {"epochs": 1}), "--out", "run")
    assert "ROC" in Path("run/report.html").read_text()


@pytest.fixture
def finished():
    nnlab("train", "softmax_toy", "train.epochs=2", "data.validation=0.2", "--out", "run")
    shutil.copytree("run", "before")


def stop_extension(monkeypatch, epochs):
    save = RunWriter.save_checkpoint

    def save_then_stop(writer, checkpoint, member):
        save(writer, checkpoint)
        raise Interrupted

    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "save_checkpoint", save_then_stop)
        return nnlab("resume", "run", f"train.epochs={epochs}", status=130)


def test_a_stopped_extension_leaves_the_finished_model_and_can_be_taken_back(finished, monkeypatch):
    assert "The finished model stays" in stop_extension(monkeypatch, 100_000).err
    assert all(Path("run", file.name).read_bytes() == content for file, content in contents("before").items())
    assert nnlab("evaluate", "run", "--json").json == nnlab("evaluate", "before", "--json").json
    assert "Dropping the unfinished extension" in nnlab("resume", "run", "train.epochs=2").err
    assert len(contents("run")) == len(contents("before"))


def test_a_stopped_extension_goes_on_and_then_replaces_the_model(finished, monkeypatch):
    stop_extension(monkeypatch, 6)
    assert nnlab("resume", "run", "--json").json["epochs"] == 6
    nnlab("train", "softmax_toy", "train.epochs=6", "data.validation=0.2", "--out", "long")
    assert_same_weights("run", "long")
    assert not Path("run/.extension").exists()


def test_a_run_is_whole_even_while_its_extension_replaces_it(finished, monkeypatch):
    copy = shutil.copyfile

    def copy_until_the_keras_model(source, path):
        if source.name == "model.keras":
            raise KeyboardInterrupt
        copy(source, path)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_until_the_keras_model)
        nnlab("resume", "run", "train.epochs=4", status=130)
    meanwhile = nnlab("evaluate", "run", "--json").json
    nnlab("resume", "run")
    assert record_of("run")["epochs"] == 4
    assert meanwhile["loss"] == pytest.approx(record_of("run")["metrics"]["test"]["loss"])


def test_editing_a_finished_runs_epochs_extends_it(finished):
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("epochs: 2", "epochs: 3"))
    assert nnlab("resume", "run", "--json").json["epochs"] == 3


def two_classes(name="d.npz", seed=0):
    x = np.random.default_rng(seed).normal(size=(100, 2))
    np.savez(name, x=x, y=x[:, 0] > 0)
    return name


def test_dropping_a_threshold_keeps_the_split():
    nnlab("train", write_config([dense(2)], two_classes(), {"epochs": 1, "threshold": {"recall": 0.9}}), "--out", "run")
    nnlab("resume", "run", "train.threshold=null")
    assert record_of("run")["examples"] == {"train": 65, "validation": 15, "test": 20}
    assert "threshold" not in nnlab("evaluate", "run", "--json").json


@pytest.mark.slow
def test_a_lender_is_trained_again_when_its_data_or_epochs_change():
    layers = [dense(4, "relu"), dense(2)]
    write_config(layers, two_classes("other.npz", 5), {"epochs": 1}, transfer={"run": "source.yaml", "layers": 1})

    def is_trained_again(epochs, seed):
        write_config(layers, two_classes(seed=seed), {"epochs": epochs}, "source.yaml")
        return "Training source first" in nnlab("train", "net.yaml").err

    assert [is_trained_again(*case) for case in ((1, 0), (1, 0), (2, 0), (2, 1))] == [True, False, True, True]


@pytest.mark.parametrize("old_place", [None, r"C:\Users\Kim\project\data\d.npz"])
def test_a_project_can_be_zipped_and_opened_elsewhere(old_place):
    Path("project/data").mkdir(parents=True)
    two_classes("project/data/d.npz")
    write_config([dense(2)], "data/d.npz", {"epochs": 1}, "project/net.yaml")
    expected = nnlab("train", "project/net.yaml", "--out", "project/runs/one", "--json").json["test"]["loss"]
    config = Path("project/runs/one/config.yaml")
    if old_place:
        config.write_text(config.read_text().replace(str(Path("project/data/d.npz").resolve()), old_place))
    shutil.unpack_archive(shutil.make_archive("packed", "zip", "project"), "elsewhere/renamed")
    shutil.rmtree("project")
    run = "elsewhere/renamed/runs/one"
    assert nnlab("evaluate", run, "--json").json["loss"] == pytest.approx(expected)
    nnlab("report", run, "-o", "page.html")
    assert nnlab("resume", run, "train.epochs=2", "--json").json["epochs"] == 2


def test_the_array_that_an_older_numpy_added_is_passed_over():
    shutil.copytree(ROOT / "tests/runs/v2/binary", "run")
    with zipfile.ZipFile("run/weights.npz", "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)
    record = read_record(Path("run/run.json"))
    checksums = record.checksums | {"weights.npz": file_checksum(Path("run/weights.npz"))}
    write_record(Path("run/run.json"), record.model_copy(update={"checksums": checksums}))
    assert nnlab("export", "run", "--json").json["difference"] < 1e-5


@pytest.mark.slow
def test_large_frozen_weights_are_not_repeated_in_the_checkpoint():
    layers = [dense(1700, "relu", trainable=False), dense(1700, "relu", trainable=False), dense(2)]
    nnlab("train", write_config(layers, two_classes(), {"epochs": 1}), "--out", "run")
    assert Path("run/checkpoint.npz").stat().st_size < 0.02 * Path("run/weights.npz").stat().st_size
    nnlab("resume", "run", "train.epochs=2")
    nnlab("train", "net.yaml", "train.epochs=2", "--out", "long")
    assert_same_weights("run", "long")
    Path("run/weights.npz").write_text("oops")
    assert "weights.npz is missing or damaged" in refusal("resume", "run")


@pytest.fixture
def pictures(monkeypatch):
    monkeypatch.setenv("NNLAB_CACHE", str(Path("cache").resolve()))
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (210, 8, 8), np.uint8)):
        Path(f"set/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"set/{index % 2}/{index}.png")
    return write_config(["Flatten", dense(2)], "set", {"epochs": 1})


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_is_not_needed(pictures):
    Path("cache").touch()
    Path("temporary").mkdir()
    nnlab_process(
        "train", pictures, env=os.environ | dict.fromkeys(["TMPDIR", "TEMP"], str(Path("temporary").resolve()))
    )
    assert not list(Path("temporary").glob("nnlab*"))


def test_the_cache_cleans_itself_and_spares_other_files(pictures):
    dead = subprocess.run([sys.executable, "-c", "import os; print(os.getpid())"], capture_output=True, text=True)
    kept = ["holiday.jpg", f".partial-{os.getpid()}-a.bin"]
    Path("cache/images").mkdir(parents=True)
    for name in (*kept, f".partial-{int(dead.stdout)}-a.bin"):
        Path("cache/images", name).touch()
    nnlab("train", pictures, "--out", "run")
    shutil.copytree("set", "new")
    nnlab("predict", "run", "new")
    (entry,) = set(os.listdir("cache/images")) - set(kept)  # noqa: PTH208
    assert Path("cache/images", entry).stat().st_size > 210 * 64
    assert all(Path("cache/images", name).exists() for name in kept)


def test_one_bound_holds_for_all_kinds_of_entry(monkeypatch):
    monkeypatch.setenv("NNLAB_CACHE", "cache")
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for age, kind in enumerate(["images", "features", "unpacked"]):
        cache._in_use.clear()  # Each is another process's.
        os.utime(cache.make_entry(kind, "0" * 16, lambda path: path.write_bytes(bytes(100))), (age, age))
    assert sorted(path.parent.name for path in contents("cache")) == ["features", "unpacked"]
