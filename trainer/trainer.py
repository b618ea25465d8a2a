"""Training from Python, one batch at a time."""

from __future__ import annotations

from oarlock.configs import locate
from oarlock.errors import Error
from oarlock.feed import Feed
from oarlock.graph.network import Network
from oarlock.kernels.devices import open_device
from oarlock.proto.config import ConfigLike, open_config
from oarlock.trainer.job import prepare
from oarlock.trainer.learner import Learner


class Trainer:
    """Trains the model of a config on batches that you feed. It reads no data and writes nothing.

    A schedule runs over `total_steps`. Without that, the learning rate stays where it starts.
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
        job = prepare(open_config(locate(config)))
        self._learner = Learner(job, open_device(device, threads), total_steps)
        self._network = Network(self._learner.engine)

    @property
    def network(self) -> Network:
        """The network that is being trained."""
        return self._network

    def step(self, feed: Feed) -> float:
        """Runs forward, backward and the update. Returns the mean cost before the update."""
        with self._learner.engine.turn:
            return self._learner.step(feed)[0]
