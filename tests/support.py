"""Ways to run the real command."""

import base64
import contextlib
import csv
import importlib
import inspect
import io
import json
import os
import pkgutil
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx2 as httpx
import numpy as np
import yaml

from nnlab.cli.main import main

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "nnlab"]
# This is a plain red picture of 128×64. The library that reads HEIC cannot write it.
RED_HEIC = base64.b64decode("""
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAVZtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAACJpbG9jAAAAAERA
AAEAAQAAAAABegABAAAAAAAAACQAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAAAA5waXRtAAAAAAABAAAA1mlwcnAAAAC3aXBjbwAA
AHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoBAgQWW6
kkprm4CGgwIAAAMAMgAAAwACEGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAACAAAAAQAAAABBwaXhpAAAAAAMICAgA
AAAXaXBtYQAAAAAAAAABAAEEgQIDBAAAACxtZGF0AAAAICgBrwY4Wvz9N/kl7///qkb6H+k1+qvEJj7vJ1avN6mA
""")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (line,) = self.lines
        return line


def _checked(result, status):
    assert status is None or result.status == status, f"exit {result.status}\n{result.out}\n{result.err}"
    # Such a failure is only a notice, so no test would see it. Any other cause has to be set up on purpose.
    assert "could not be written" not in result.err or "on purpose" in result.err, result.err
    return result


def nnlab(*arguments, status=0):
    """In this process, which saves loading TensorFlow again."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = main(list(map(str, arguments)))
    return _checked(Result(code, out.getvalue(), err.getvalue()), status)


def nnlab_process(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
    return _checked(Result(done.returncode, done.stdout, done.stderr), status)


def refusal(*arguments, status=2):
    return nnlab(*arguments, status=status).err


@contextlib.contextmanager
def serving(run, *options, **environment):
    command = [*COMMAND, "serve", str(run), "--port", "0", "--json", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | environment
    ) as process:
        try:
            with httpx.Client(
                base_url=json.loads(process.stdout.readline())["url"], trust_env=False, timeout=60
            ) as client:
                client.pid = process.pid
                yield client
        finally:
            process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        if sys.platform != "win32":  # Windows cannot send Ctrl+C to one process alone.
            said = process.stderr.read().decode().strip()
            assert (said, process.wait()) == ("Interrupted.", 130), said


def use_export(lines, row=None):
    """Returns what an export's lines print, and their `output`, in a process that cannot import nnlab."""
    lines = re.sub(r"^row = .*$", lambda _: f"row = {row!r}", lines, flags=re.MULTILINE) if row else lines
    script = f"import sys; sys.modules['nnlab'] = None; from math import nan\n{lines}\nprint(output.tolist())"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answer, output = done.stdout.splitlines()
    return answer, json.loads(output)


def write_config(layers, data=None, train=None, path="net.yaml", **model):
    sections = {"data": data, "model": model | {"layers": layers}, "train": train}
    Path(path).write_text(yaml.safe_dump(sections, sort_keys=False, allow_unicode=True))
    return path


def dense(units, activation="linear", **more):
    return {"type": "Dense", "units": units, "activation": activation} | more


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def probabilities(result):
    return np.array([list(line["probabilities"].values()) for line in result.lines])


def weights_of(run):
    with np.load(Path(run) / "weights.npz") as saved:
        return dict(saved)


def assert_same_weights(run, other):
    ours, theirs = weights_of(run), weights_of(other)
    assert list(ours) == list(theirs)
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], err_msg=name)


def sample(name="mnist_sample", part="test"):
    from nnlab.data.builtin.loader import read_builtin

    raw = read_builtin(name)[part]
    return raw.inputs[..., 0], raw.labels.values


def record_of(run):
    return json.loads((Path(run) / "run.json").read_text())


def load(source, seed=0, **data):
    from nnlab.config.sections import Config
    from nnlab.data.dataset import load_dataset

    sections = {"data": {"source": source} | data, "model": {"layers": ["Flatten"]}, "train": {"seed": seed}}
    return load_dataset(Config.model_validate(sections))


def concrete_subclasses(base):
    """Finds them in every module beside the base's own, imported or not."""
    package = importlib.import_module(base.__module__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)

    def descendants(parent):
        return {one for child in parent.__subclasses__() for one in (child, *descendants(child))}

    return {one for one in descendants(base) if not inspect.isabstract(one) and one.__name__[0] != "_"}
