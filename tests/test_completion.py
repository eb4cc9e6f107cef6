import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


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
