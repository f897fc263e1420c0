"""The default network for images, and the parts that it is made of."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import slopewise as sw
from slopewise import nn, optim

generator = np.random.default_rng(0)
IMAGES = ndimage.gaussian_filter(generator.normal(size=(64, 12, 14, 3)), (0, 1, 1, 0.5)).astype(np.float32)
LABELS = IMAGES[:, :6].mean(axis=(1, 2, 3)) > 0


def planned(images=IMAGES, **arguments):
    labels = np.arange(len(images)) % 2
    return sw.NetworkClassifier(device="reference", **arguments).initialize(images, labels).recipe_


def test_whitened_patches_are_uncorrelated_and_come_with_their_negatives():
    model = sw.NetworkClassifier(network=nn.Sequential(nn.Whitening(5), nn.Flatten()), epochs=2).fit(IMAGES, LABELS)
    features = model.embed(IMAGES).reshape(-1, 10)
    np.testing.assert_allclose(features[:, :5].T @ features[:, :5] / len(features), np.eye(5), atol=0.02)
    np.testing.assert_array_equal(features[:, 5:], -features[:, :5])
    scaled = (IMAGES - IMAGES.mean(axis=(0, 1, 2))) / IMAGES.std(axis=(0, 1, 2))
    patches = sliding_window_view(scaled, (2, 2), (1, 2)).reshape(-1, 12)
    main = np.linalg.svd(patches, full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(main, features[:, 0])[0, 1]) > 0.999


def test_a_dirac_convolution_starts_as_the_identity():
    phi = nn.Sequential(nn.Conv2d(5, 3, padding=1, init="dirac"), nn.Flatten())
    model = sw.NetworkClassifier(network=phi, scaling=None).initialize(IMAGES, LABELS)
    np.testing.assert_allclose(model.embed(IMAGES).reshape(64, 12, 14, 5)[..., :3], IMAGES, atol=1e-5)


def test_alternating_flips_show_each_image_both_ways_in_any_two_epochs():
    """Nothing is learned, so an epoch's loss tells which way the images faced."""
    arguments = {"network": nn.Flatten(), "learning_rate": 1e-30, "epochs": 3, "validation_fraction": None}
    model = sw.NetworkRegressor(augment=sw.Augmentation(flip=True, alternates=True), scaling=None, **arguments)
    losses = model.fit(IMAGES, LABELS * 1.0).history_["loss"]
    both = [np.mean((model.predict(images) - LABELS) ** 2) / 2 for images in (IMAGES, IMAGES[:, :, ::-1])]
    assert losses[0] + losses[1] == pytest.approx(sum(both), 1e-4)
    assert losses[2] == pytest.approx(losses[0], 1e-4)
    assert losses[0] != pytest.approx(both[0], 1e-4)


@pytest.mark.parametrize(("augment", "is_mirrored"), [("shift,flip", True), ("shift", False), ("auto", False)])
def test_a_mirror_image_is_consulted_only_where_flips_are_allowed(augment, is_mirrored):
    model = sw.NetworkClassifier(augment=augment, epochs=1, device="reference").fit(IMAGES[:16], LABELS[:16])
    scores, mirrored = model.decision_function(IMAGES[:4]), model.decision_function(IMAGES[:4, :, ::-1])
    assert np.allclose(scores, mirrored, atol=1e-5) == is_mirrored


def test_a_given_network_flips_at_random_and_predicts_from_one_view():
    recipe = planned(network=nn.Sequential(nn.Whitening(4), nn.Flatten()), augment="flip")
    assert not recipe.augment.alternates
    assert not recipe.get("mirrors")


def test_the_network_grows_with_the_budget():
    images = np.tile(IMAGES, (20, 2, 2, 1))
    networks = [planned(images, seconds=seconds).network for seconds in (0.5, 20, 10_000)]
    small, middle, large = (network.count_parameters(images.shape[1:]) for network in networks)
    assert small < middle < large


def test_a_longer_training_on_many_images_has_larger_batches():
    many = np.tile(IMAGES[:, :4, :4], (200, 1, 1, 1))
    assert [planned(many, epochs=epochs).batch_size for epochs in (5, 20, 100)] == [128, 256, 512]
    assert planned(many, epochs=100, batch_size=50).batch_size == 50
    assert planned(epochs=1_000).batch_size == planned(epochs=5).batch_size


@pytest.mark.parametrize("given", [{"learning_rate": 0.001}, {"schedule": "constant"}])
def test_a_rate_or_a_schedule_that_is_named_is_adamws(given):
    assert type(planned(**given).optimizer) is optim.AdamW


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 9, 1), (5, 4, 2), (70, 50, 4), (8, 8, 30)])
def test_images_of_any_shape_get_a_network(shape):
    images = generator.normal(size=(8, *shape))
    model = sw.NetworkRegressor(epochs=1, device="reference").fit(images, np.arange(8.0))
    assert np.isfinite(model.predict(images)).all()


def test_it_learns_alike_on_any_threads_and_goes_on_after_saving(tmp_path):
    one, two = (
        sw.NetworkClassifier(augment="shift,flip", epochs=8, random_state=0, n_threads=count).fit(IMAGES, LABELS)
        for count in (1, 2)
    )
    np.testing.assert_array_equal(one.predict_proba(IMAGES), two.predict_proba(IMAGES))
    assert one.score(IMAGES, LABELS) > 0.9
    one.save(tmp_path / "model")
    opened = sw.load(tmp_path / "model")
    np.testing.assert_array_equal(opened.predict_proba(IMAGES), one.predict_proba(IMAGES))
    assert opened.partial_fit(IMAGES, LABELS).score(IMAGES, LABELS) > 0.9
