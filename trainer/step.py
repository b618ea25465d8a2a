"""A network with its optimizer and schedule: the training step."""

from __future__ import annotations

import math
from typing import cast

from oarlock.errors import DivergedError, listed
from oarlock.graph.graph import Graph
from oarlock.graph.operation import Key
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.settings.augment import augmented_layers
from oarlock.model.settings.optimizer import method_of
from oarlock.runtime.engine import Request, Weights
from oarlock.runtime.plan import Plan
from oarlock.system.resources import shortage
from oarlock.trainer.augment import Augmenter
from oarlock.trainer.checkpoint import Checkpoint, StepState
from oarlock.trainer.mpi.gradients import GradientSums
from oarlock.trainer.mpi.recurrent_state import own_rows, whole_state
from oarlock.trainer.optim.optimizer import Optimizer
from oarlock.trainer.optim.schedules import RateSchedule
from oarlock.values.feed import Feed

TRAINING = Request(objective=True, train=True)
DIVERGENCE_FIX = "Lower optimizer.learning_rate, or scale the data to about 1."
_STEPS_UNWATCHED = 100  # on a device, between two looks at a cost that nobody has asked for
_FLOAT_SIZE = 4


class TrainStep:
    """An engine with its optimizer, schedule and augmentation: one batch at a time."""

    def __init__(
        self,
        resolved: ResolvedConfig,
        kernels: Kernels,
        weights: Weights,
        total_steps: int | None = None,
        head: Graph | None = None,
    ) -> None:
        """With a `head`, it has all the model's weights, and runs only those layers."""
        require_memory(resolved, kernels, rows=0)
        self.engine = resolved.start(kernels, weights)
        if head is not None:
            self.engine = resolved._replace(graph=head).start(kernels, self.engine)
        self.optimizer = Optimizer(resolved.config.optimizer, self.engine)
        self._sums = GradientSums(self.engine) if resolved.ranks.count > 1 else None
        self._batch_size = resolved.config.training.batch_size
        self.steps = 0  # one for each batch
        self._finite_through = 0  # the last step whose cost was seen to be finite
        self.start_schedule(resolved, total_steps)
        # PaddlePaddle summed the cost over all rows, and its settings are scaled by the batch size.
        self._divisor = (
            resolved.config.training.batch_size
            if resolved.config.optimizer.formulas == "paddle"
            else None
        )
        self._waiting = 0
        self._batches_per_update = resolved.config.optimizer.accumulate_batches or 1
        augment = resolved.config.data.augment
        seed = resolved.config.training.seed
        changed = augmented_layers(augment, resolved.graph)
        self._augmenter = Augmenter(augment, changed, kernels, seed) if changed else None

    def start_schedule(self, resolved: ResolvedConfig, total_steps: int | None) -> None:
        """Starts a learning-rate schedule, which runs from the next step on."""
        training = resolved.config.training
        self.schedule = RateSchedule(
            resolved.config.optimizer,
            total_steps,
            training.num_passes,
            self.steps,
            training.batch_size,
        )

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        return self.schedule.rate(self.steps)

    def _augment(self, plan: Plan) -> None:
        if self._augmenter:
            self._augmenter.apply(plan, self.steps)

    def step(self, feed: Feed, wants_cost: bool = True) -> tuple[float, Plan]:
        """The mean cost before the update, and the plan that holds the forward pass.

        Reading a cost makes a device wait. So there, one that is not wanted is mostly given as 0.
        """
        self.engine.use_randomness_of(self.steps)
        plan = self.engine.forward(feed, TRAINING, self._augment)
        cost = 0.0
        is_due = self.steps - self._finite_through >= _STEPS_UNWATCHED
        if wants_cost or is_due or self._sums or not self.engine.kernels.is_remote:
            if not math.isfinite(cost := plan.cost(mean=True)):
                self.require_finite_weights(after_failed_step=True)
                raise _diverged(self.steps + 1, plan.not_finite_origin())
            self._finite_through = self.steps + 1
        plan.backward(mean=True, divisor=self._divisor)
        if self._sums:
            self._sums.finish()
        self.optimizer.gather(max(1, plan.share.whole(Key(next(iter(plan.objective)))).rows))
        self.steps = self.steps + 1
        self._waiting = self._waiting + 1
        if self._waiting == self._batches_per_update:
            self.flush()
        return cost, plan

    def flush(self) -> None:
        """Makes an update of the batches that are waiting for one, if any."""
        if self._waiting:
            self.optimizer.update(self.schedule.rate(self.steps - 1))
            self._waiting = 0

    def require_finite_weights(self, after_failed_step: bool = False) -> None:
        """Raises an error that names the layer at fault, if a weight is a NaN or infinite.

        Looking in every step would slow it, and the last step's gradients still tell.
        """
        store = self.engine.store
        graph = self.engine.graph
        xp = self.engine.kernels.xp
        spoiled = [
            name
            for name, value in store.values.items()
            # A forward pass that meets a NaN passes it on to the statistics.
            if not (after_failed_step and store.settings[name].spec.is_statistic)
            and not store.settings[name].config.is_static
            and not xp.isfinite(value).all()
        ]
        if not spoiled or not self.steps:
            return
        if self._finite_through < self.steps:
            raise unseen_divergence(self._finite_through or 1, self.steps)
        sources = [name for name, each in store.grads.items() if not xp.isfinite(each).all()]
        if not sources:
            layer = store.settings[spoiled[0]].layer
            raise _diverged(self.steps, f"the weights of layer {layer!r} overflow")
        layer = store.settings[sources[-1]].layer  # the backward pass comes to it first
        chain = [layer]
        for node in graph.needed_for(graph.objective):
            if not node.layer.parameters and set(node.sources) & set(chain):
                chain.append(node.name)
        way = f", or one of {listed(map(repr, chain[1:]))} after it," if chain[1:] else ""
        problem = f"layer {layer!r}{way} is the first with a NaN or an infinity in its gradient"
        raise _diverged(self.steps, problem)

    def weights(self) -> dict[str, Array]:
        """The model as it would be saved now. Frozen weights never change, and are not copied."""
        store = self.engine.store
        with self.engine.lock, self.optimizer.averaged():
            return {
                name: value if store.settings[name].config.is_static else value.copy()
                for name, value in store.on_host().items()
            }

    def state(self) -> tuple[dict[str, Array], StepState]:
        """All that the next step depends on: arrays, and what JSON can hold."""
        carried = whole_state(self.engine, self._batch_size)
        arrays = {name: self.engine.kernels.fetch(each) for name, each in self._arrays().items()}
        arrays |= {f"carried:{n}": a for n, a in enumerate(carried.values())}
        return arrays, StepState(
            steps=self.steps,
            updates=self.optimizer.updates,
            waiting=(self._waiting, self.optimizer.rows),
            carried=cast(list[tuple[tuple[str, str], str]], list(carried)),
        )

    def restore(self, checkpoint: Checkpoint, steps: int) -> None:
        """Takes on the state of a checkpoint, which was saved after so many steps."""
        state = checkpoint.progress
        engine = self.engine
        self.steps = self._finite_through = steps
        self.optimizer.updates = state["updates"]
        self._waiting, self.optimizer.rows = state["waiting"]
        for name, array in self._arrays().items():
            stored = checkpoint.arrays.get(name)
            if stored is None or stored.shape != array.shape:
                raise checkpoint.mismatch()
            engine.kernels.put(array, stored)
        engine.store.note_change()
        for number, (owner, name) in enumerate(state["carried"]):
            stored = checkpoint.arrays.get(f"carried:{number}")
            if not engine.carried or stored is None or stored.ndim != 2:
                raise checkpoint.mismatch()
            own = own_rows(stored, self._batch_size, engine.ranks)
            engine.kernels.put(engine.carried.take(Key(*owner), name, own.shape), own)

    def _arrays(self) -> dict[str, Array]:
        remembered = {f"optimizer:{key}": each for key, each in self.optimizer.state().items()}
        return self.engine.store.values | remembered


def require_memory_to_train(resolved: ResolvedConfig, kernels: Kernels, samples: int) -> None:
    """Refuses to train on so many samples if this rank's share of a batch cannot fit."""
    rows = min(resolved.config.training.batch_size, samples)
    require_memory(resolved, kernels, rows // resolved.ranks.count)


def require_memory(resolved: ResolvedConfig, kernels: Kernels, rows: int) -> None:
    """Refuses a step on so many rows if it cannot fit, before the system kills the process for it.

    The estimate is a lower bound, so nothing that would fit is refused.
    """
    graph = resolved.graph
    if kernels.is_remote:  # only the weights pass through the host
        graph.require_memory(_FLOAT_SIZE, copies=0)
        return
    optimizer = resolved.config.optimizer
    copies = 1 + len(method_of(optimizer).slots)  # the first is the gradient
    if optimizer.average_decay:
        copies += 1
    if optimizer.accumulate_batches > 1:
        copies += 1
    weights = graph.require_memory(_FLOAT_SIZE, copies)
    row = sum(node.spec.size for node in graph.needed_for(graph.objective) if not node.spec.ids)
    if problem := shortage(weights + _FLOAT_SIZE * rows * row):
        raise resolved.source.error(
            ("training", "batch_size"),
            f"a step on {rows:,} rows needs {problem}. Lower training.batch_size, or make the "
            "model smaller.",
        )


def _diverged(step: int, cause: str) -> DivergedError:
    return DivergedError(f"training diverged at step {step}: {cause}. {DIVERGENCE_FIX}")


def unseen_divergence(first: int, last: int) -> DivergedError:
    """The error for a divergence somewhere in steps whose costs were not read."""
    return DivergedError(
        f"training diverged between steps {first} and {last}. {DIVERGENCE_FIX} A GPU's cost is not "
        "read in every step; --device cpu would name the layer."
    )
