"""A network can take its lower layers from a trained run."""

import glob
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nnlab.backend.distributed.cluster import find_cluster
from nnlab.config.file import ConfigFile, load_config, to_yaml
from nnlab.console import notice
from nnlab.data.dataset import Earlier
from nnlab.errors import InputError, SettingError
from nnlab.model.ensemble import first_member_weights
from nnlab.model.layers.base import show_shape
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.runs.checkpoint import Weights
from nnlab.runs.folder import Run, is_run, latest_runs, open_run, settings_checksum
from nnlab.runs.own_data import find_partition

_KEY = ("model", "transfer", "run")


def _finished_run_of(source: ConfigFile, fingerprint_of: Callable[[ConfigFile], dict[str, str]]) -> Path | None:
    """Returns the latest run that had this very network, recipe and data."""
    runs = []
    for path in latest_runs(f"{glob.escape(source.name)}-*"):
        with suppress(InputError):
            runs.append(open_run(path))
    checksum = settings_checksum(to_yaml(source.config))
    alike = [run for run in runs if run.record.settings_checksum == checksum and run.is_finished]
    alike = [run for run in alike if run.file.config.train.epochs == source.config.train.epochs]
    fingerprint = fingerprint_of(source) if alike else None
    return next((run.path for run in alike if run.record.data_fingerprint == fingerprint), None)


def with_source_run(
    file: ConfigFile, train: Callable[[ConfigFile], Run], fingerprint_of: Callable[[ConfigFile], dict[str, str]]
) -> ConfigFile:
    """Returns the config with `transfer.run` naming a run folder, which `train` makes if need be."""
    if (transfer := file.config.model.transfer) is None:
        return file
    path = file.origin.resolve(_KEY, transfer.run)
    if not is_run(path):
        try:
            source = load_config(path if path.exists() else transfer.run)
        except InputError as error:
            raise SettingError(_KEY, f"{path} is neither a run folder nor a config. {error}") from None
        if source.config.model.transfer:
            raise SettingError(_KEY, f"{transfer.run} itself transfers layers. Train it, and name its run folder here.")
        if find_cluster():
            raise SettingError(_KEY, f"with several workers, train {transfer.run} first and name its run folder here.")
        found = _finished_run_of(source, fingerprint_of)
        if found:
            notice(f"Taking the lower layers from {found}.")
        else:
            notice(f"Training {source.name} first, for its lower layers.")
        path = (found or train(source).path).absolute()
    resolved = transfer.model_copy(update={"run": str(path)})
    return file.changed(model=file.config.model.model_copy(update={"transfer": resolved}))


def source_run(file: ConfigFile) -> Run | None:
    if (transfer := file.config.model.transfer) is None:
        return None
    run = open_run(file.origin.resolve(_KEY, transfer.run))
    run.check_files()
    return run


def _outline(node: Node) -> list[str]:
    return [
        f"{inner.layer.type} {inner.layer.output_activation} from {show_shape(inner.input_shape)} to "
        f"{show_shape(inner.shape)} with {inner.stats.params:,} parameters"
        for inner in walk([node])
    ]


def lower_weights(run: Run, file: ConfigFile, plan: Plan) -> Weights:
    assert file.config.model.transfer
    count = file.config.model.transfer.layers
    theirs = make_plan(run.file.config.model.layers, run.record.preprocessing.model_shape).nodes
    if count > len(theirs):
        raise SettingError(("model", "transfer", "layers"), f"{run.path} has only {len(theirs)} layers.")
    for node, other in zip(plan.nodes[:count], theirs, strict=False):
        if _outline(node) != _outline(other):
            ours, trained = ("; ".join(_outline(one)) for one in (node, other))
            raise SettingError(node.path, f"this is {ours}, but in {run.path} it is {trained}. Make them the same.")
    prefixes = tuple(f"{node.key}." for node in plan.nodes[:count])
    return {name: array for name, array in first_member_weights(run.weights()[0]).items() if name.startswith(prefixes)}


def as_lender(run: Run) -> Earlier:
    return Earlier(run.record.preprocessing, find_partition(run))
