"""Records PyTorch's training, in float64, for tests/trainer/test_like_pytorch.py."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

TARGET = Path(__file__).parents[1] / "tests" / "trainer" / "pytorch.npz"
STEPS = 20
# By Oarlock's optimizer section. What a section leaves out is PyTorch's default too.
OPTIMIZERS = {
    "learning_method: sgd, learning_rate: 0.05": lambda p: optim.SGD(p, 0.05),
    "learning_method: momentum, momentum: 0.9, learning_rate: 0.02, decay_rate: 0.01": lambda p: (
        optim.SGD(p, 0.02, 0.9, weight_decay=0.01)
    ),
    "learning_method: nesterov, learning_rate: 0.02": lambda p: optim.SGD(
        p, 0.02, 0.9, nesterov=True
    ),
    "learning_method: adam": optim.Adam,
    "learning_method: adam, decay_rate: 0.1": lambda p: optim.Adam(p, weight_decay=0.1),
    "learning_method: adamw": optim.AdamW,
    "learning_method: adamw, decay_rate: 2": lambda p: optim.AdamW(p, weight_decay=2),
    "learning_method: adamax": optim.Adamax,
    "learning_method: adagrad": optim.Adagrad,
    "learning_method: adadelta": optim.Adadelta,
    # At its default rate and epsilon it so magnifies rounding that float32 runs part ways.
    "learning_method: rmsprop, ada_epsilon: 1e-3": lambda p: optim.RMSprop(p, eps=1e-3),
    "learning_method: rmsprop, learning_rate: 1e-3, momentum: 0.5, ada_rou: 0.9": lambda p: (
        optim.RMSprop(p, 1e-3, 0.9, momentum=0.5)
    ),
}
SCHEDULES = {
    "cosine, min_learning_rate: 0.1": lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS, 0.1),
    "one_cycle": lambda o: lr_scheduler.OneCycleLR(o, 1.0, STEPS, cycle_momentum=False),
    "polynomial, schedule_power: 2": lambda o: lr_scheduler.PolynomialLR(o, STEPS, 2),
    "step, schedule_steps: 6": lambda o: lr_scheduler.StepLR(o, 6),
    "step, schedule_passes: [1, 3], schedule_factor: 0.5": lambda o: lr_scheduler.MultiStepLR(
        o, [5, 15], 0.5
    ),
    "exponential, schedule_steps: 1": lambda o: lr_scheduler.ExponentialLR(o, 0.9),
}
# Each convolution's channels, filters, window and stride. A batch norm follows it.
CONVOLUTIONS = {
    "stem": (3, 6, 3, 1),
    "a": (6, 6, 3, 1),
    "b": (6, 6, 3, 1),
    "c": (6, 10, 3, 2),
    "d": (10, 10, 3, 1),
    "skip": (6, 10, 1, 2),
}


class Residual(nn.ModuleDict):
    def __init__(self):
        super().__init__({"out": nn.Linear(10, 4)})
        for name, (channels, filters, size, stride) in CONVOLUTIONS.items():
            conv = nn.Conv2d(channels, filters, size, stride, size // 2, bias=False)
            self[name] = nn.Sequential(conv, nn.BatchNorm2d(filters))

    def forward(self, x):
        x = self.stem(x).relu()
        x = (self.b(self.a(x).relu()) + x).relu()
        x = (self.d(self.c(x).relu()) + self.skip(x)).relu()
        return self.out(x.mean((2, 3)))

    def by_our_names(self):
        arrays = {"_out.w0": self.out.weight.t(), "_out.wbias": self.out.bias}
        for name in CONVOLUTIONS:
            conv, norm = self[name]
            arrays |= {
                f"_{name}.conv.w0": conv.weight,
                f"_{name}.w0": norm.weight,
                f"_{name}.wbias": norm.bias,
            }
        return arrays


if __name__ == "__main__":
    torch.manual_seed(0)
    start = Residual()
    images = torch.randint(256, (4, 8, 3, 6, 7), dtype=torch.uint8)
    labels = torch.randint(4, (4, 8))
    arrays = {"images": images, "labels": labels} | start.by_our_names()
    for section, make in OPTIMIZERS.items():
        model = copy.deepcopy(start).double()
        optimizer = make(model.parameters())
        costs = []
        for step in range(STEPS):
            optimizer.zero_grad()
            costs.append(
                nn.functional.cross_entropy(
                    model(images[step % 4].double() / 255), labels[step % 4]
                )
            )
            costs[-1].backward()
            optimizer.step()
        arrays[f"costs/{section}"] = torch.stack(costs)
        arrays[f"tested/{section}"] = model.eval()(images[0].double() / 255).softmax(1)
    for section, make in SCHEDULES.items():
        optimizer = optim.SGD(start.parameters(), 1.0)
        schedule = make(optimizer)
        rates = []
        for _ in range(STEPS):
            rates += schedule.get_last_lr()
            optimizer.step()
            schedule.step()
        arrays[f"rates/{section}"] = torch.tensor(rates, dtype=torch.float64)
    np.savez_compressed(TARGET, **{name: value.detach().numpy() for name, value in arrays.items()})
