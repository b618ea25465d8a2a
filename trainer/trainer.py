"""Training from Python, one batch at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock.errors import Error
from oarlock.feed import Feed
from oarlock.graph.network import Network
from oarlock.kernels.devices import open_device
from oarlock.proto.config import ConfigLike
from oarlock.trainer.learner import Learner
from oarlock.trainer.opening import open_any


class Trainer:
    """Trains a config, or a saved model, on batches that you feed.

    It needs no data section and writes nothing. A schedule runs over `total_steps`, which
    training.num_passes divides into passes; without that, it can only count steps.
    """

    def __init__(
        self,
        config: ConfigLike,
        *,
        threads: int | None = None,
        device: str = "cpu",
        total_steps: int | None = None,
    ) -> None:
        if total_steps is not None and total_steps < 1:
            raise Error(f"total_steps is {total_steps}. It must be 1 or more.")
        job, weights = open_any(config)
        job.require_trainable()
        self._learner = Learner(job, open_device(device, threads), weights, total_steps)
        self._network = Network(self._learner.engine)

    @property
    def network(self) -> Network:
        """The network that is being trained."""
        return self._network

    def step(self, feed: Feed) -> float:
        """Runs forward, backward and the update. Returns the mean cost before the update."""
        with self._learner.engine.turn:
            return self._learner.step(feed)[0]

    @contextlib.contextmanager
    def averaged(self) -> Iterator[Network]:
        """For its duration, the network has the moving average that average_decay asks for."""
        with self._learner.optimizer.averaged():
            yield self._network
