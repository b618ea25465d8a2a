"""The benchmark workloads as PyTorch models. Each matches its file in workloads/."""

import itertools

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import rnn


class Residual(nn.Module):
    def __init__(self, channels, filters, stride):
        super().__init__()
        self.body = nn.Sequential(
            *conv_bn(channels, filters, 3, stride), nn.ReLU(True), *conv_bn(filters, filters, 3, 1)
        )
        self.skip = nn.Sequential(*(conv_bn(channels, filters, 1, stride) if stride > 1 else []))

    def forward(self, x):
        return F.relu(self.body(x) + self.skip(x))


class TextLstm(nn.Module):
    """Last state of a stacked LSTM over sentences of one length."""

    def __init__(self, words, width, state, classes):
        super().__init__()
        self.table = nn.Embedding(words, width)
        self.lstm = nn.LSTM(width, state, 2, batch_first=True)
        self.out = nn.Linear(state, classes)

    def forward(self, ids):
        return self.out(self.lstm(self.table(ids))[0][:, -1])


class Tagger(nn.Module):
    """One label per token from a bidirectional LSTM over sentences of different lengths."""

    def __init__(self, lengths, packed, words, width, state, classes):
        super().__init__()
        self.table = nn.Embedding(words, width)
        self.out = nn.Linear(2 * state, classes)
        self.lengths, self.packed = lengths, packed
        self.both = nn.LSTM(width, state, batch_first=True, bidirectional=True) if packed else None
        self.ways = nn.ModuleList(
            nn.LSTM(width, state, batch_first=True) for _ in range(0 if packed else 2)
        )
        steps = torch.arange(int(lengths.max()))
        # Buffers move to a device with the model. The lengths must stay on the host.
        self.register_buffer("mask", steps < lengths[:, None])
        self.register_buffer("flip", torch.where(self.mask, lengths[:, None] - 1 - steps, steps))
        self.register_buffer("rows", torch.arange(len(lengths))[:, None])

    def forward(self, ids):
        x = self.table(ids)
        if self.packed:
            packed = rnn.pack_padded_sequence(x, self.lengths, True, enforce_sorted=False)
            h = rnn.pad_packed_sequence(self.both(packed)[0], True)[0]
        else:
            back = self.ways[1](x[self.rows, self.flip])[0][self.rows, self.flip]
            h = torch.cat([self.ways[0](x)[0], back], -1)
        return self.out(h[self.mask])


class Inverted(nn.Module):
    """An inverted residual block with squeeze and excitation."""

    def __init__(self, channels, filters, stride=1, window=3):
        super().__init__()
        wide = channels * 4
        self.adds = stride == 1
        self.expand = nn.Sequential(
            *conv_bn(channels, wide, 1, 1), nn.SiLU(True),
            *conv_bn(wide, wide, window, stride, wide), nn.SiLU(True),
        )  # fmt: skip
        self.gate = nn.Sequential(
            nn.Linear(wide, channels // 4), nn.SiLU(), nn.Linear(channels // 4, wide), nn.Sigmoid()
        )
        self.project = nn.Sequential(*conv_bn(wide, filters, 1, 1))

    def forward(self, x):
        wide = self.expand(x)
        y = self.project(wide * self.gate(wide.mean((2, 3)))[:, :, None, None])
        return y + x if self.adds else y


class Block(nn.Module):
    """A Transformer layer. An x of two axes has no padding: only attention sees a padded copy."""

    def __init__(self, width, heads, hidden, causal, dropout):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.drop = nn.Dropout(dropout)
        self.heads = heads
        self.causal = causal

    def attend(self, x, mask):
        qkv = self.qkv(x)
        if x.ndim == 2:
            qkv = qkv.new_zeros(*mask.shape, qkv.shape[-1]).index_put_((mask,), qkv)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        keys = None if mask is None else mask[:, None, None]
        y = F.scaled_dot_product_attention(q, k, v, keys, is_causal=self.causal)
        y = y.transpose(1, 2).flatten(2)
        return self.out(y[mask] if x.ndim == 2 else y)

    def forward(self, x, mask=None):
        if self.causal:
            x = x + self.attend(self.norms[0](x), mask)
            return x + self.mlp(self.norms[1](x))
        x = self.norms[0](x + self.drop(self.attend(x, mask)))
        return self.norms[1](x + self.drop(self.mlp(x)))


class Encoder(nn.Module):
    """A class for each sentence, from the mean of a Transformer encoder's steps."""

    def __init__(self, lengths, padded, words, width, heads, hidden, layers, classes):
        super().__init__()
        longest = int(lengths.max())
        self.table = nn.Embedding(words, width)
        self.blocks = nn.ModuleList(Block(width, heads, hidden, False, 0.1) for _ in range(layers))
        self.out = nn.Linear(width, classes)
        self.padded = padded
        self.register_buffer("mask", torch.arange(longest) < lengths[:, None])
        self.register_buffer("places", torch.randn(longest, width))
        means = self.mask / lengths[:, None]
        rows = means if padded else (row[row > 0] for row in means)
        self.register_buffer("means", torch.block_diag(*rows))

    def forward(self, ids):
        x = self.table(ids) + self.places
        x = x if self.padded else x[self.mask]
        for block in self.blocks:
            x = block(x, self.mask)
        return self.out(self.means @ x.flatten(0, -2))


class Gpt(nn.Module):
    """The next character at each step, from a causal Transformer."""

    def __init__(self, length, width, heads, hidden, layers, characters):
        super().__init__()
        self.table = nn.Embedding(characters, width)
        self.register_buffer("places", torch.randn(length, width))
        blocks = (Block(width, heads, hidden, True, 0) for _ in range(layers))
        self.body = nn.Sequential(*blocks, nn.LayerNorm(width), nn.Linear(width, characters))

    def forward(self, ids):
        return self.body(self.table(ids) + self.places).flatten(0, 1)


def conv_bn(channels, filters, window, stride, groups=1):
    conv = nn.Conv2d(channels, filters, window, stride, window // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(filters)]


def mlp(inputs, width, classes):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True),
        nn.Linear(width, classes),
    )  # fmt: skip


def lenet(channels, a, b, flat, c, d, classes):
    return nn.Sequential(
        nn.Conv2d(channels, a, 3, 1, 1), nn.ReLU(True), nn.MaxPool2d(2),
        nn.Conv2d(a, b, 5), nn.ReLU(True), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(flat, c), nn.Linear(c, d), nn.Linear(d, classes),
    )  # fmt: skip


def smallnet(channels, a, b, flat, hidden, classes):
    def average():
        return nn.AvgPool2d(3, 2, 1, ceil_mode=True)

    return nn.Sequential(
        nn.Conv2d(channels, a, 5, 1, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.Conv2d(a, a, 5, 1, 2), nn.ReLU(True), average(),
        nn.Conv2d(a, b, 3, 1, 1), nn.ReLU(True), average(),
        nn.Flatten(), nn.Linear(flat, hidden), nn.ReLU(True), nn.Linear(hidden, classes),
    )  # fmt: skip


def resnet20(channels, a, b, c, last_image, classes):
    widths = [a] * 4 + [b] * 3 + [c] * 3
    blocks = [Residual(m, n, 1 if m == n else 2) for m, n in itertools.pairwise(widths)]
    head = [nn.AvgPool2d(last_image), nn.Flatten(), nn.Linear(c, classes)]
    return nn.Sequential(*conv_bn(channels, a, 3, 1), nn.ReLU(True), *blocks, *head)


def resnet18(channels, a, b, c, d, last_image, classes):
    widths = [a, a, a, b, b, c, c, d, d]
    blocks = [Residual(m, n, 1 if m == n else 2) for m, n in itertools.pairwise(widths)]
    stem = [*conv_bn(channels, a, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AvgPool2d(last_image), nn.Flatten(), nn.Linear(d, classes)]
    return nn.Sequential(*stem, *blocks, *head)


def mobilenet(channels, a, b, c, d, last_image, classes):
    return nn.Sequential(
        *conv_bn(channels, a, 3, 2), nn.SiLU(True), Inverted(a, b, 2), Inverted(b, b),
        Inverted(b, c, 2, 5), Inverted(c, c, 1, 5), Inverted(c, d, 2), Inverted(d, d),
        Inverted(d, d), nn.AvgPool2d(last_image), nn.Flatten(), nn.Linear(d, classes),
    )  # fmt: skip


def autoencoder(channels, a, b):
    return nn.Sequential(
        nn.Conv2d(channels, a, 4, 2, 1), nn.ReLU(True), nn.Conv2d(a, b, 4, 2, 1), nn.ReLU(True),
        nn.ConvTranspose2d(b, a, 4, 2, 1), nn.ReLU(True),
        nn.ConvTranspose2d(a, channels, 4, 2, 1), nn.Sigmoid(),
    )  # fmt: skip
