"""The workers of a cluster join, agree on the job, exchange values, and notice when one is lost."""

import faulthandler
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from nnlab.backend.device import Device
from nnlab.backend.distributed.cluster import Cluster, meet, patience
from nnlab.backend.framework import native_output_hidden
from nnlab.errors import Failure, InputError, listing


class Workers:
    def __init__(self, cluster: Cluster, device: Device) -> None:
        self._cluster = cluster
        meet(cluster)
        # If a worker dies in this instant, TensorFlow waits with the interpreter locked; only this timer still runs.
        with native_output_hidden():
            faulthandler.dump_traceback_later(patience(), exit=True, file=2)
            try:
                strategy = tf.distribute.MultiWorkerMirroredStrategy()
            except tf.errors.OpError as error:
                raise Failure(f"The workers could not connect: {error.message.partition(chr(10))[0]}") from error
            finally:
                faulthandler.cancel_dump_traceback_later()
        name = f"{len(cluster.addresses)} workers, here on {device.name}"
        self.device = replace(device, name=name, strategy=strategy)

    def together[Result](self, work: Callable[[], Result]) -> Result:
        """A call that waits for a missing worker may never return, so it runs in a thread that can be left behind."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(patience())
        except tf.errors.ResourceExhaustedError:
            raise
        except (TimeoutError, tf.errors.OpError) as error:
            raise Failure(
                f"A worker was lost: one of {self._cluster.others} stopped, or did not answer for {patience():g} s. "
                "To go on from the last checkpoint, run nnlab resume on the chief, and the same command as before on "
                "the others."
            ) from error

    def _from_each(self, own: np.ndarray) -> np.ndarray:
        """Returns every worker's array, joined in order along the first axis."""
        strategy = self.device.strategy
        local = len(strategy.extended.worker_devices)

        def gather() -> Any:
            def value(context: Any) -> Any:
                return tf.constant(own[:0] if context.replica_id_in_sync_group % local else own)

            return strategy.gather(strategy.experimental_distribute_values_from_function(value), axis=0).numpy()

        return np.asarray(self.together(gather))

    def check_agreement(self, checksums: dict[str, str]) -> None:
        own = np.array([[int(checksum[:15], 16) for checksum in checksums.values()]])
        everyone = self._from_each(own)
        differs = everyone != everyone[0]
        if differs.any():
            whose = listing([self._cluster.addresses[rank] for rank in np.flatnonzero(differs.any(axis=1))])
            what = " and ".join(name for name, column in zip(checksums, differs.T, strict=True) if column.any())
            raise InputError(f"The {what} on {whose} and on the chief differ. Give every worker the same.")

    def least(self, number: int) -> int:
        return int(self._from_each(np.array([number])).min())

    def from_chief(self, content: bytes) -> bytes:
        """Sends the chief's bytes to every worker, as their length followed by 64-bit words."""
        own = content if self._cluster.is_chief else b""
        words = np.frombuffer(own.ljust(math.ceil(len(own) / 8) * 8), np.int64)
        joined = self._from_each(np.append(len(own), words))
        return joined[1:].tobytes()[: joined[0]]

    def share_out(self, work: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
        """Has each worker do its share of `count` rows, and gives all of them every row's result."""
        share = np.array_split(np.arange(count), len(self._cluster.addresses))[self._cluster.rank]
        return self._from_each(work(share if len(share) else np.arange(1))[: len(share)])
