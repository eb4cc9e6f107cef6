"""`nnlab lr-find` sweeps the learning rate, and suggests one."""

from nnlab.compute import BackendName, Compute, DeviceChoice
from nnlab.config.file import ConfigFile
from nnlab.training.job import prepare
from nnlab.tuning.sweep import Sweep, sweep_rates
from nnlab.workflows.train import with_trained_source


def lr_find(file: ConfigFile, device: DeviceChoice = "auto", backend: BackendName | None = None) -> Sweep:
    compute = Compute(device, backend)
    with file.locating():
        job = prepare(with_trained_source(file, compute), compute)
    return sweep_rates(job)
