"""A run's own data is read again, and split and encoded exactly as it was in training."""

from nnlab.console import gathering_notices, notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset, Earlier, load_dataset
from nnlab.data.partition import Partition, record_partition
from nnlab.errors import InputError
from nnlab.runs.folder import Run


def load_own_data(run: Run) -> Dataset:
    with run.file.locating():
        config = run.file.with_absolute_paths(BUILT_IN).config
        dataset = load_dataset(config, Earlier(run.record.preprocessing, run.partition()))
    run.check_data(dataset.fingerprint())
    return dataset


def find_partition(run: Run) -> Partition | None:
    """Returns what tells the run's training examples from others, from its data if the folder does not hold it."""
    if (stored := run.partition()) and len(stored.train_hashes):
        return stored
    try:
        with gathering_notices():
            dataset = load_own_data(run)
    except InputError:
        notice(f"The data of {run.path} cannot be read, so its training examples cannot be told from others.")
        return None
    if len(dataset.partition.train_hashes):
        return dataset.partition
    return record_partition({"train": ("train", dataset.train.rows)}, dataset.train, None)
