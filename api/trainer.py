"""Training from Python: on arrays in memory, or one batch at a time."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oarlock.api.network import Fetch, NamedFeed, Network
from oarlock.data.array_files import checked_dataset
from oarlock.data.dataset import Dataset
from oarlock.errors import Error
from oarlock.graph.predictions import predictions_before
from oarlock.kernels.devices import open_device
from oarlock.model.batching import forward_all
from oarlock.model.opening import open_any
from oarlock.model.resolved import prepare
from oarlock.proto.config import Config, ConfigLike
from oarlock.proto.mappings import fill
from oarlock.proto.source import Source
from oarlock.runtime.locks import no_fork
from oarlock.trainer.datasets import RunData, split_arrays
from oarlock.trainer.loop import BestWeights, TrainLoop, Watcher
from oarlock.trainer.metrics.scores import evaluate
from oarlock.trainer.step import TrainStep, require_memory_to_train
from oarlock.values.spec import Spec


class _Callbacks(Watcher):
    """Calls the user's `on_batch` and `on_pass`."""

    def __init__(
        self,
        on_batch: Callable[[int, float], object] | None,
        on_pass: Callable[[dict[str, float]], object] | None,
    ) -> None:
        self._on_batch = on_batch
        self._on_pass = on_pass

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        if self._on_batch:
            self._on_batch(train_step.steps, loop.cost)

    def end_pass(self, loop: TrainLoop) -> None:
        if self._on_pass:
            self._on_pass(dict(loop.history[-1]))


class Trainer:
    """Trains a config, a saved model or a network, on arrays in memory. It writes nothing.

    Parameters
    ----------
    config : str, Path, TrainerConfig, ModelConfig or Network
        A config, a bundled example, a model file or a run folder. A Network is trained in place.
    optimizer : dict, optional
        Fields of the config's `optimizer` section, such as `learning_rate`.
    training : dict, optional
        Fields of its `training` section, such as `batch_size`.
    threads : int, optional
        By default, one for each core. A Network keeps its own.
    device : str, default "cpu"
        "cpu", "cuda", "cuda:N", or "reference" for NumPy. A Network keeps its own.
    total_steps : int, optional
        How many steps the learning-rate schedule runs over, for a loop of your own around `step`.
        training.num_passes divides them into passes. Without it, that schedule counts only steps.

    Examples
    --------
    >>> import numpy as np
    >>> import oarlock
    >>> from oarlock import nn
    >>> out = nn.fc(nn.data("x", size=1), size=1, name="out")
    >>> network = nn.build(nn.square_error(out, nn.data("y", size=1)))
    >>> trainer = oarlock.Trainer(network, optimizer={"learning_rate": 0.05})
    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> data = {"x": x, "y": 2 * x}
    >>> history = trainer.train(data, num_passes=30)
    >>> trainer.test(data)["rmse"] < 0.1
    True
    """

    @no_fork  # it imports modules, and may compile kernels
    def __init__(
        self,
        config: ConfigLike | Network,
        *,
        optimizer: Mapping[str, Any] | None = None,
        training: Mapping[str, Any] | None = None,
        threads: int | None = None,
        device: str = "cpu",
        total_steps: int | None = None,
    ) -> None:
        if total_steps is not None and total_steps < 1:
            raise Error(f"total_steps is {total_steps}. It must be 1 or more.")
        given = config if isinstance(config, Network) else None
        if given and (given._for_test or threads or device != "cpu"):
            raise Error(
                "a Trainer takes a network as it is, with its own threads and device, and not a "
                "clone for testing."
            )

        def adjust(opened: Config) -> None:
            for key, fields in (("optimizer", optimizer), ("training", training)):
                if fields:
                    fill(getattr(opened.message, key), fields, key)

        if isinstance(config, Network):
            adjust(opened := Config(copy.deepcopy(config._config), Source("Trainer")))
            self._resolved = prepare(opened)
            kernels = config._engine.kernels
            weights = None
        else:
            found = open_any(config, adjust=adjust)
            self._resolved = found.resolved
            weights = found.first_weights()
            kernels = open_device(device, threads)
        self._resolved.require_trainable()
        self._train_step = TrainStep(
            self._resolved, kernels, given._engine if given else weights, total_steps
        )
        self._network = Network(
            self._train_step.engine, self._resolved.config, given._names if given else None
        )
        self._has_own_schedule = total_steps is not None
        self._passes_made = 0
        self._loop: TrainLoop | None = None  # while `train` runs

    @property
    def network(self) -> Network:
        """The network that is being trained."""
        return self._network

    def step(self, feed: NamedFeed) -> float:
        """Trains on one batch: forward, backward and the update.

        Parameters
        ----------
        feed : dict
            An array, or a Ragged, for each data layer that the costs need.

        Returns
        -------
        float
            The mean cost of the batch, before the update.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet")
        >>> data = {"x": np.zeros((100, 1, 28, 28)), "label": np.arange(100) % 10}
        >>> costs = [trainer.step(data) for _ in range(3)]
        """
        with self._train_step.engine.lock:
            return self._train_step.step(self._network._by_name(feed))[0]

    def train(
        self,
        data: NamedFeed,
        validation: NamedFeed | float | None = None,
        *,
        num_passes: int | None = None,
        on_batch: Callable[[int, float], object] | None = None,
        on_pass: Callable[[dict[str, float]], object] | None = None,
    ) -> list[dict[str, float]]:
        """Makes passes over the arrays, as `oarlock train` does, and returns a record of each.

        Parameters
        ----------
        data : dict
            All the rows: an array, or a Ragged, for each data layer that the costs need.
        validation : dict or float, optional
            More arrays, or the share of `data` to hold out. With any, the network ends with the
            weights of its best pass.
        num_passes : int, optional
            By default, training.num_passes.
        on_batch : callable, optional
            Called after each step, with its number and its cost.
        on_pass : callable, optional
            Called after each pass, with its record.

        Returns
        -------
        list of dict
            For each pass, what a line of metrics.jsonl has.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet")
        >>> data = {"x": np.zeros((100, 1, 28, 28)), "label": np.arange(100) % 10}
        >>> history = trainer.train(data, validation=0.2, num_passes=3)
        >>> history[-1]["pass"], "validation_cost" in history[-1]
        (3, True)
        """
        if not all(each is None or callable(each) for each in (on_batch, on_pass)):
            raise Error("on_batch and on_pass each take one function.")
        loop = self._loop = self._new_loop(data, validation, num_passes)
        train_step = self._train_step
        if not self._has_own_schedule:
            train_step.start_schedule(loop.resolved, loop.total_steps)
        best = BestWeights(train_step)
        try:
            loop.run(train_step, [best, _Callbacks(on_batch, on_pass)], wants_costs=bool(on_batch))
        finally:
            self._passes_made += len(loop.history)
            self._loop = None
        train_step.engine.store.assign(best.weights)
        return loop.history

    def stop(self) -> None:
        """Ends `train` early. Call it from `on_batch` or `on_pass`.

        `train` then scores the pass as far as it has come, and returns.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet")
        >>> data = {"x": np.zeros((100, 1, 28, 28)), "label": np.arange(100) % 10}
        >>> def stop_if_good(record):
        ...     if record["cost"] < 3:
        ...         trainer.stop()
        >>> len(trainer.train(data, num_passes=50, on_pass=stop_if_good))
        1
        """
        if loop := self._loop:
            loop.stop()

    def test(self, data: NamedFeed) -> dict[str, float]:
        """Scores every row, as `oarlock test` does.

        Parameters
        ----------
        data : dict
            An array, or a Ragged, for each data layer that the costs need.

        Returns
        -------
        dict
            The number of samples, the cost and each metric.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet")
        >>> data = {"x": np.zeros((100, 1, 28, 28)), "label": np.arange(100) % 10}
        >>> trainer.test(data)["accuracy"]
        0.1
        """
        dataset = self._labelled(data)
        with self._train_step.engine.lock:
            return evaluate(self._resolved, self._network.clone()._engine, dataset)

    def predict(self, data: NamedFeed, fetch: Fetch = None) -> dict[Any, Any]:
        """Runs the network in test mode, batch by batch, on any number of rows.

        Parameters
        ----------
        data : dict
            An array, or a Ragged, for each data layer that is needed.
        fetch : str, Value or a list of them, optional
            The layers to compute. By default, what the model predicts.

        Returns
        -------
        dict
            The values of each layer, as `Network.forward` gives them.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet")
        >>> trainer.predict({"x": np.zeros((3, 1, 28, 28))})["out"].shape
        (3, 10)
        """
        network = self._network.clone(for_test=True)
        data = self._network._by_name(data)
        graph = self._resolved.graph
        fed = set(data) if isinstance(data, Mapping) else set()
        wanted = network._wanted(
            predictions_before(graph, graph.outputs, fed) if fetch is None else fetch
        )
        dataset = self._dataset(data, graph.data_for(wanted.values()))
        values = forward_all(self._resolved, network._engine, dataset, tuple(wanted.values()))
        return {key: values[name] for key, name in wanted.items()}

    @contextlib.contextmanager
    def averaged(self) -> Iterator[Network]:
        """Puts the moving average of the weights in the network, for a `with` block.

        Without optimizer.average_decay there is none, and the weights stay as they are.

        Examples
        --------
        >>> import numpy as np
        >>> import oarlock
        >>> trainer = oarlock.Trainer("lenet", optimizer={"average_decay": 0.99})
        >>> data = {"x": np.zeros((100, 1, 28, 28)), "label": np.arange(100) % 10}
        >>> costs = [trainer.step(data) for _ in range(3)]
        >>> with trainer.averaged():
        ...     scores = trainer.test(data)
        """
        lock = self._train_step.engine.lock
        stack = contextlib.ExitStack()
        with lock:  # another thread may be packing the weights
            stack.enter_context(self._train_step.optimizer.averaged())
        try:
            yield self._network
        finally:
            with lock:
                stack.close()

    def _dataset(self, data: NamedFeed, layers: Mapping[str, Spec]) -> Dataset:
        return checked_dataset(self._network._by_name(data), layers, self._resolved.graph.data)

    def _labelled(self, data: NamedFeed) -> Dataset:
        return self._dataset(data, self._resolved.graph.data_for(self._resolved.graph.objective))

    def _new_loop(
        self, data: NamedFeed, validation: NamedFeed | float | None, num_passes: int | None
    ) -> TrainLoop:
        config = copy.deepcopy(self._resolved.config)
        whole = self._labelled(data)
        if num_passes is not None:
            fill(config.training, {"num_passes": num_passes}, "train")
        if validation is not None and not isinstance(validation, Mapping):
            fill(config.data, {"validation": validation}, "train")
        resolved = prepare(Config(config, self._resolved.source))
        if isinstance(validation, Mapping):
            parts = RunData(whole, self._labelled(validation), None)
        else:
            parts = split_arrays(resolved, whole)
        if config.training.patience and not parts.validation:
            raise Error("patience needs validation data. Give it, as in train(data, 0.1).")
        require_memory_to_train(resolved, self._train_step.engine.kernels, len(parts.train))
        return TrainLoop(resolved, parts, self._passes_made)
