import os
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, nnlab, record_of

from nnlab import machine
from nnlab.backend import device


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_limits_the_cores(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    assert machine.usable_cores() == (expected or len(os.sched_getaffinity(0)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has sched_setaffinity")
def test_affinity_and_the_users_own_setting_limit_the_threads():
    script = (
        "import os; from nnlab.machine import thread_budget\n"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(thread_budget())"
    )
    for chosen, expected in (("", "1\n"), ("3", "3\n")):
        assert (
            subprocess.check_output(
                [sys.executable, "-c", script], text=True, env=os.environ | {"OMP_NUM_THREADS": chosen}
            )
            == expected
        )


@pytest.mark.parametrize(("has_it", "words"), [(False, "in float32, since"), (True, "in bfloat16")])
def test_mixed_precision_says_what_it_used_and_saves_float32(has_it, words, monkeypatch):
    # TensorFlow emulates bfloat16 on any processor, so both paths run here.
    monkeypatch.setattr(device, "has_fast_bfloat16", lambda: has_it)
    result = nnlab("train", ROOT / "configs/smoke/cnn.yaml", "train.precision=mixed", "--out", "run", "--json")
    assert words in result.err
    assert result.json["test"]["accuracy"] > 0.72
    assert record_of("run")["precision"] == ("bfloat16" if has_it else "float32")
    assert b"bfloat16" not in zipfile.ZipFile("run/model.keras").read("config.json")
