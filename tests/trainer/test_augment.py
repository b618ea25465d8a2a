import numpy as np
import pytest
from helpers import DEVICES, assert_close, parse

import oarlock
from oarlock.kernels.devices import open_device
from oarlock.model.opening import open_any
from oarlock.trainer.step import TrainStep

MODEL = """
model:
  layers:
    - {name: x, type: data, shape: [3, 9, 12]}
    - {name: p, type: exconv, num_filters: 4, conv_conf: {filter_size: 1}, active_type: softmax}
    - {name: y, type: exconv, inputs: x, num_filters: 3, conv_conf: {filter_size: 1}}
    - {name: mask, type: data}
    - {name: target, type: data}
    - {type: cross_entropy, inputs: [p, mask]}
    - {type: square_error, inputs: [y, target]}
"""
SAMPLES = 200
MASK = np.random.default_rng(0).integers(1, 4, (9, 12))
IMAGE = np.stack([MASK / 4, *np.random.default_rng(1).uniform(0.2, 0.8, (2, 9, 12))])


def augmented(settings, device="cpu", seed=1, step=0):
    """What the network gets of many copies of one image, as image, mask and target."""
    config = parse(f"{MODEL}data: {{augment: {{{settings}}}}}\ntraining: {{seed: {seed}}}")
    train_step = TrainStep(open_any(config).resolved, open_device(device), None)
    train_step.steps = step
    feed = {
        name: np.stack([a] * SAMPLES)
        for name, a in (("x", IMAGE), ("mask", MASK), ("target", IMAGE))
    }
    plan = train_step.step(feed)[1]
    assert (feed["x"] == IMAGE).all()
    return [plan.result(name) for name in feed]


@pytest.mark.parametrize("device", DEVICES)
def test_flips_and_crops_give_every_choice_and_move_masks_and_targets_alike(device):
    images, masks, targets = augmented("flip: true, flip_vertical: true, crop_padding: 1", device)
    padded = np.pad(IMAGE.astype(np.float32), ((0, 0), (1, 1), (1, 1)))
    choices = {
        padded[:, i : i + 9, j : j + 12][:, ::down, ::across].tobytes()
        for i, j in np.ndindex(3, 3)
        for down in (1, -1)
        for across in (1, -1)
    }
    assert {image.tobytes() for image in images} == choices
    assert (masks == 4 * images[:, 0]).all() and (targets == images).all()


@pytest.mark.parametrize("device", DEVICES)
def test_rotation_blends_images_but_not_masks(device):
    images, masks, targets = augmented("rotation: 30", device)
    assert set(np.unique(masks)) == {0, 1, 2, 3} and len(np.unique(images[:, 0])) > 1000
    assert (images == targets).all()
    assert np.corrcoef(images[:, 0].ravel(), masks.ravel())[0, 1] > 0.85


def test_colours_and_holes_are_for_the_image_alone():
    images, masks, targets = augmented("cutout: 4, brightness: 0.2")
    assert (masks == MASK).all() and (targets == IMAGE.astype(np.float32)).all()
    holes = (images == 0).all(1).sum((1, 2))
    assert (holes.min(), holes.max()) == (4, 16)
    factors = (images / IMAGE).max((1, 2, 3))
    assert 0.8 <= factors.min() < 0.82 and 1.18 < factors.max() <= 1.2


def test_contrast_keeps_the_mean_and_hue_and_saturation_keep_the_grey():
    def grey(images):
        return np.einsum("c,...chw->...hw", [0.299, 0.587, 0.114], images)

    images = augmented("contrast: 0.5")[0]
    assert_close(images.mean((1, 2, 3)), IMAGE.mean())
    assert np.ptp(images.std((1, 2, 3)) / IMAGE.std()) == pytest.approx(1, abs=0.05)
    for setting in ("hue: 0.5", "saturation: 0.5"):
        images = augmented(setting)[0]
        assert_close(grey(images), np.stack([grey(IMAGE)] * SAMPLES))
        assert abs(images - IMAGE).max() > 0.1


def test_it_depends_on_the_seed_and_the_step_alone():
    settings = "flip: true, rotation: 20, contrast: 0.3, cutout: 3"
    first = augmented(settings)[0]
    assert_close(augmented(settings, "reference")[0], first)
    for other in ({"seed": 2}, {"step": 1}, {"step": 20}):
        assert abs(augmented(settings, **other)[0] - first).max() > 0.1


def test_only_training_steps_are_augmented():
    network = oarlock.Trainer(parse(MODEL + "data: {augment: {cutout: 5}}")).network
    assert_close(network.forward({"x": [IMAGE]}, "x", train=True)["x"], [IMAGE])


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("", "", "flip: true, layers: [imag]", "'imag' is not a data layer of images"),
        ("[3, 9", "[2, 9", "hue: 0.1", "hue needs 3 channels, and 'x' has 2"),
        ("", "", "crop_padding: 9", "could crop away all of 'x', which is 9x12"),
        ("", "", "rotation: -5", "data.augment.rotation is -5"),
    ],
)
def test_mistakes(old, new, settings, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        oarlock.Trainer(parse(f"{MODEL.replace(old, new)}data: {{augment: {{{settings}}}}}"))


def test_a_target_moves_with_its_image_whatever_its_shape_and_so_do_the_frames_of_a_sequence():
    config = parse(
        """
model:
  layers:
    - {name: x, type: data, shape: [1, 9, 12], sequence: true}
    - {name: y, type: affine_channel}
    - {name: target, type: data, shape: [9, 12]}
    - {type: square_error, inputs: [y, target]}
data: {augment: {flip: true, crop_padding: 2}}
"""
    )
    frames = oarlock.Ragged(np.stack([MASK] * 12), [5, 0, 7])
    cost, plan = TrainStep(open_any(config).resolved, open_device(), None).step(
        {"x": frames, "target": frames}
    )
    assert cost == 0
    assert [len(np.unique(own, axis=0)) for own in np.split(plan.result("x").values, [5])] == [1, 1]
