"""A network can take its lower layers from a trained run."""

from collections.abc import Callable
from pathlib import Path

from nnlab.backend.distributed.cluster import find_cluster
from nnlab.config.file import ConfigFile, load_config, to_yaml
from nnlab.console import notice
from nnlab.data.dataset import Earlier
from nnlab.errors import InputError, SettingError
from nnlab.model.layers.base import show_shape
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.runs.checkpoint import Weights
from nnlab.runs.folder import Run, is_run, latest_runs, open_run, settings_checksum
from nnlab.runs.own_data import find_partition

_KEY = ("model", "transfer", "run")


def _is_finished_with(path: Path, checksum: str) -> bool:
    try:
        run = open_run(path)
    except InputError:
        return False
    return run.is_finished and run.record.settings_checksum == checksum


def with_source_run(file: ConfigFile, train: Callable[[ConfigFile], Run]) -> ConfigFile:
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
        checksum = settings_checksum(to_yaml(source.config))
        found = next((run for run in latest_runs(f"{source.name}-*") if _is_finished_with(run, checksum)), None)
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
    return {name: array for name, array in run.weights()[0].items() if name.startswith(prefixes)}


def as_lender(run: Run) -> Earlier:
    return Earlier(run.record.preprocessing, find_partition(run))
