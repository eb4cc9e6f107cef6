import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import dense, refusal, write_config


@pytest.mark.skipif(sys.platform != "linux", reason="completion needs bash 4.4; macOS has 3.2, and Windows none")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", ["explain", "export"]),
        ("train xor", ["xor_mlp", "xor_own.yaml"]),
        ("export run --format l", ["litert"]),
        ("tune x --tr", ["--trials"]),
    ],
)
def test_bash_completes(typed, offered, lacking):
    Path("xor_own.yaml").touch()
    script = f"""
        eval "$(_NNLAB_COMPLETE=bash_source nnlab)"
        COMP_WORDS=(nnlab {typed}); COMP_CWORD={len(typed.split())}
        _nnlab_completion nnlab; echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    bash = shutil.which("bash") or lacking("needs bash")
    assert subprocess.check_output([bash, "-c", script], env=environment, text=True).split() == offered


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["trian", "net.yaml"], 'Did you mean "train"?'),
        (["train", "net.yml"], 'Did you mean "net.yaml"?'),
        (["train", "net.yaml", "--epochs", "3"], "as in train.epochs=3"),
        (["train", "net.yaml", "epochs=3"], "Write train.epochs=… instead"),
        (["init", "photos", "label"], "write --target NAME"),
        (["init", "photo/"], 'Did you mean "photos"?'),
        (["summary", "nested.yaml"], "model.train: this setting belongs elsewhere. Remove the spaces in front of it."),
        (["summary", "open.yaml"], "the { on line 3 is never closed"),
        (["summary", "askew.yaml"], "askew.yaml:5: not valid YAML: this line does not fit the ones above it"),
    ],
)
def test_a_beginners_slip_gets_its_remedy(arguments, advice):
    Path("photos").mkdir()
    write_config([dense(2)], "blobs", path="net.yaml")
    Path("open.yaml").write_text("model:\n  layers:\n    - {type: Dense, units: 2\ntrain: {epochs: 1}\n")
    Path("askew.yaml").write_text("model:\n  layers:\n    - type: Dense\n      units: 2\n    activation: relu\n")
    Path("nested.yaml").write_text("model:\n  layers: [Flatten]\n  train: {epochs: 1}\n")
    assert advice in refusal(*arguments)
