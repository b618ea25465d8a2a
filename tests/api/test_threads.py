"""Threads share a network, and a fork waits for them."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from helpers import assert_close, images, network

import oarlock
from oarlock.runtime.plan import Plan

LAYERS = (
    "name: x, type: data, size: 3",
    "name: hidden, type: fc, size: 5, active_type: tanh",
    "name: out, type: fc, size: 2",
    "name: y, type: data",
    "name: cost, type: square_error, inputs: [out, y]",
)
FEEDS = [{"x": images(4, 3, seed=seed), "y": images(4, 2, seed=seed)} for seed in range(3)]


@pytest.fixture
def other():
    """Runs a function on one other thread, which stays alive."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *given, **named: pool.submit(function, *given, **named).result()


def gradient(net):
    return net.parameters["_hidden.w0"].grad


def alone(feed):
    net = network(*LAYERS)
    net.forward(feed, train=True)
    return net.backward(), gradient(net)


def test_each_thread_gets_the_backward_pass_and_the_gradients_of_its_own_batch(other):
    net = network(*LAYERS)
    net.forward(FEEDS[0], train=True)
    other(net.forward, FEEDS[2])
    other(net.forward, FEEDS[1], train=True)
    costs = net.backward(), other(net.backward)
    gradients = gradient(net), other(gradient, net)
    for feed, cost, found in zip(FEEDS, costs, gradients, strict=False):
        expected_cost, expected = alone(feed)
        assert_close(cost, expected_cost)
        assert_close(found, expected)


def test_a_pass_can_be_handed_from_one_thread_to_another(other):
    net = network(*LAYERS)
    net.forward(FEEDS[0], train=True)
    assert_close(other(net.backward), alone(FEEDS[0])[0])
    other(net.forward, FEEDS[1], train=True)
    assert_close(net.backward(), alone(FEEDS[1])[0])


def test_weights_that_another_thread_has_changed_are_not_differentiated(other):
    net = network(*LAYERS)
    net.forward(FEEDS[0], train=True)
    other(oarlock.Trainer(net).step, FEEDS[1])
    with pytest.raises(oarlock.Error, match="on the same weights"):
        net.backward()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_waits_for_the_step_of_another_thread():
    trainer, expected = (oarlock.Trainer(network(*LAYERS)) for _ in range(2))
    expected.step(FEEDS[0])
    cost = expected.step(FEEDS[0])
    is_within, is_forking, forward = threading.Event(), threading.Event(), Plan.forward

    def held_up(plan):
        is_within.set()
        is_forking.wait()
        forward(plan)

    os.register_at_fork(before=is_forking.set)  # the last to be registered runs first
    with mock.patch.object(Plan, "forward", held_up), ThreadPoolExecutor(1) as pool:
        pool.submit(trainer.step, FEEDS[0])
        is_within.wait()
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            try:
                os._exit(int(not np.isclose(trainer.step(FEEDS[0]), cost)))
            finally:
                os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
