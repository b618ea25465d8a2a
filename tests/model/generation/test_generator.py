"""A step at a time gives what the whole sequence does."""

import numpy as np
import pytest
from helpers import DEVICES, network, randomise, sequences
from remote_kernels import RemoteKernels

import oarlock

BODIES = {
    "recurrent": ["type: lstm, size: 8", "type: gru, size: 6"],
    "rotary": [
        "type: transformer_decoder, num_heads: 4, num_key_value_heads: 2, "
        "rotary_base: 50, repeat: 2"
    ],
    "learned": ["type: position_embedding, max_length: 12", "type: transformer_decoder"],
    "sinusoids": ["type: add_position_encoding, alpha: 2", "type: attention, causal: true"],
    "group": [
        "name: step, type: each_step",
        "name: boot, type: parameter, size: 6",
        "name: before, type: memory, of: h, inputs: boot",
        "name: h, type: fc, size: 6, inputs: [step, before], active_type: tanh",
        "type: recurrent_group",
    ],
}
DECODERS = {
    "cross attention": ["type: transformer_decoder, inputs: [vectors, source], rotary_base: 50"],
    "initial state": [
        "name: mean, type: average, inputs: source",
        "name: spread, type: expand, inputs: [mean, vectors]",
        "name: both, type: concat, inputs: [vectors, spread]",
        "type: lstm, size: 4, inputs: [both, mean, mean]",
    ],
    "coverage": [
        "name: step, type: each_step",
        "name: notes, type: memory, of: changed, inputs: source, sequence: true",
        "name: spread, type: expand, inputs: [step, notes]",
        "name: changed, type: fc, size: 4, inputs: [notes, spread], active_type: tanh",
        "type: average",
        "type: recurrent_group",
    ],
}


def model_of(body, device="cpu"):
    net = network(
        "name: ids, type: data, size: 7",
        "name: vectors, type: embedding, size: 8",
        *body,
        "name: out, type: fc, size: 7, active_type: softmax",
        "name: source, type: data, size: 4",
        rest="generation: {probabilities: out, previous: ids, bos_id: 3, max_length: 6}",
        device=device,
    )
    randomise(net)
    return net


def assert_scored_as_a_whole(net, prompt, ids, score, **context):
    fed = oarlock.Ragged([*prompt, *ids[:-1]], [len(prompt) + len(ids) - 1])
    p = net.forward({"ids": fed, **context}, "out")["out"].values[len(prompt) - 1 :]
    assert score == pytest.approx(np.log(p[np.arange(len(ids)), ids]).sum(), abs=1e-3)
    return p


@pytest.mark.parametrize("device", [*DEVICES, "remote"])
@pytest.mark.parametrize("body", BODIES)
def test_prompts_of_any_lengths_are_continued_as_each_would_be_alone(body, device, monkeypatch):
    if device == "remote":
        monkeypatch.setattr("oarlock.api.loading.open_device", lambda *given: RemoteKernels())
    net = model_of(BODIES[body], device)
    prompts = [[1, 2, 6, 0], [5], [4, 4, 1, 0, 2, 2, 6, 3]]
    feed = {"ids": oarlock.Ragged(np.concatenate(prompts), list(map(len, prompts)))}
    for prompt, ((ids, score),) in zip(prompts, net.generate(feed), strict=True):
        assert len(ids) == (min(6, 12 - len(prompt)) if body == "learned" else 6)
        assert assert_scored_as_a_whole(net, prompt, ids, score).argmax(1).tolist() == list(ids)
    for prompt, results in zip(
        prompts, net.generate(feed, beam_size=3, num_results=3), strict=True
    ):
        assert len({tuple(ids) for ids, _ in results}) == 3
        for ids, score in results:
            assert_scored_as_a_whole(net, prompt, ids, score)


@pytest.mark.parametrize("body", DECODERS)
def test_a_beam_keeps_each_path_with_its_own_input_and_state(body):
    net = model_of(DECODERS[body])
    source = sequences([3, 5], 4)
    found = net.generate({"source": source}, beam_size=3, num_results=3)
    for steps, results in zip(np.split(source.values, [3]), found, strict=True):
        for ids, score in results:
            assert_scored_as_a_whole(net, [3], ids, score, source=steps[None])


@pytest.mark.parametrize(
    "layer", ["attention", "lstm, size: 3, bidirectional: true", "context, context_length: 3"]
)
def test_a_layer_that_looks_ahead_is_named(layer):
    with pytest.raises(oarlock.ConfigError, match="layer 'peek': it cannot run one step"):
        model_of([f"name: peek, type: {layer}"]).generate({"ids": [[1, 2]]})


def test_a_prompt_that_fills_the_context_is_refused():
    with pytest.raises(oarlock.DataError, match="has 12 tokens, and the model reads at most 12"):
        model_of(BODIES["learned"]).generate({"ids": [[1] * 12]})
