"""What is particular to Windows is tested by simulating the one call concerned."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, ROOT, dense, nnlab, nnlab_process, refusal, write_config

from nnlab import files, shell
from nnlab.cli.commands import schema
from nnlab.runs.folder import open_run


def hold_open(monkeypatch, name, times=10**9):
    """Windows refuses to replace a file that another program has open."""
    replace, refusals = Path.replace, iter(range(times))
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 0.35)

    def locked(source, path):
        if Path(path).name == name and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, path)

    monkeypatch.setattr(Path, "replace", locked)


@pytest.mark.parametrize("name", ["history.csv", "checkpoint.npz"])
def test_a_file_that_is_open_elsewhere_does_not_end_a_training(monkeypatch, name):
    hold_open(monkeypatch, name)
    result = nnlab("train", "softmax_toy", "train.epochs=3", "--out", "run", "--json")
    assert (result.json["epochs"], result.err.count("Another program has")) == (3, 1)
    assert "Learning curves" in Path("run/report.html").read_text("utf-8")


def test_an_extension_ends_though_the_history_is_open_in_excel(monkeypatch):
    nnlab("train", "softmax_toy", "train.epochs=3", "--out", "run")
    hold_open(monkeypatch, "history.csv")
    nnlab("resume", "run", "train.epochs=5")
    assert len(open_run("run").history()) == 5


def test_a_scanners_brief_hold_is_waited_out_and_a_long_one_is_explained(monkeypatch):
    hold_open(monkeypatch, "run.json", times=2)
    nnlab("train", "softmax_toy", "train.epochs=1", "--out", "run")
    hold_open(monkeypatch, "p.csv")
    assert "If another program has it open" in refusal("predict", "run", "--input", "0,1", "-o", "p.csv", status=1)


def test_data_on_another_drive_gets_its_full_path(monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", across_drives)
    nnlab("init", ROOT / "tests/runs/v1/table.csv", "--target", "kind")
    assert f"source: {ROOT / 'tests/runs/v1/table.csv'}" in Path("table.yaml").read_text("utf-8")


@pytest.mark.parametrize(
    ("variables", "command", "setting"),
    [
        ({"PROMPT": "$P$G"}, r'''"C:\My Python\python.exe" runs\a-1 "it's $5" "input=[4,2]"''', 'set "A=b c"'),
        ({}, r'''& "C:\My Python\python.exe" runs\a-1 'it''s $5' "input=[4,2]"''', "$env:A = 'b c'"),
    ],
    ids=["cmd", "PowerShell"],
)
def test_commands_are_quoted_for_the_users_shell(monkeypatch, variables, command, setting):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "environ", variables)
    assert shell.command_line(r"C:\My Python\python.exe", r"runs\a-1", "it's $5", "input=[4,2]") == command
    assert shell.setting_variable("A", "b c") == setting


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_a_printed_command_pastes_into_sh():
    Path("it's my $data.csv").write_bytes((ROOT / "tests/runs/v1/table.csv").read_bytes())
    printed = nnlab("init", "it's my $data.csv", "--target", "kind").out.splitlines()[-1]
    words = subprocess.run(["sh", "-c", f"printf '%s\\n' {printed}"], capture_output=True, text=True).stdout
    assert words.splitlines() == ["nnlab", "train", "it's my $data.yaml"]


def test_a_cp1252_console_gets_the_table_and_an_export_needs_no_redirection():
    western = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    assert "✓" in subprocess.run([*COMMAND, "summary", "xor_mlp"], env=western, capture_output=True).stdout.decode()
    Path("t.csv").write_text("색,y\n" + "빨강,사과\n노랑,배\n" * 20, "utf-8")
    nnlab("train", write_config([dense(2)], "t.csv", {"epochs": 1}), "--out", "run")
    script = Path(nnlab("export", "run", "--json").json["script"])
    assert script.read_bytes().isascii()
    answer = subprocess.run([sys.executable, "-X", "utf8", script], capture_output=True).stdout.decode().strip()
    assert answer == nnlab("predict", "run", "--input", "노랑", "--json").json["prediction"]


def test_a_closed_pipe_ends_quietly(monkeypatch):
    def closed(text):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(schema.click, "echo", closed)
    monkeypatch.setattr(sys, "platform", "win32")
    assert refusal("schema", status=1) == ""


def test_a_notebooks_matplotlib_backend_does_not_break_a_command(digits_run):
    inherited = os.environ | {"MPLBACKEND": "module://absent_inline.backend_inline"}
    nnlab_process("predict", digits_run, "--test-index", "0", "--plot", "p.png", env=inherited)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
