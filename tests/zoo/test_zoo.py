import numpy as np
import pytest
import safetensors.numpy

import slopewise as sw
from slopewise import nn, zoo


@pytest.mark.parametrize(
    ("network", "count"),
    [
        (zoo.alexnet(), 61_100_840),
        (zoo.vgg11(), 132_863_336),
        (zoo.vgg13(), 133_047_848),
        (zoo.vgg16(), 138_357_544),
        (zoo.vgg16(batch_norm=True), 138_365_992),
        (zoo.vgg19(), 143_667_240),
        (zoo.resnet18(), 11_689_512),
        (zoo.resnet34(), 21_797_672),
        (zoo.resnet50(), 25_557_032),
        (zoo.densenet121(), 7_978_856),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_imagenet_architectures_have_the_published_parameter_counts(network, count):
    assert nn.Sequential(network, nn.Dense(1000)).count_parameters((224, 224, 3)) == count


def test_lenet5_has_the_published_parameter_count():
    assert nn.Sequential(zoo.lenet5(), nn.Dense(10)).count_parameters((28, 28)) == 61_706


def resnet18_in_jax(weights, x):
    """The forward pass as PyTorch defines it, channels first, straight from the names in the file."""
    jax = pytest.importorskip("jax")

    def unit(x, convolution, norm, stride):
        filters = weights[f"{convolution}.weight"]
        x = jax.lax.conv_general_dilated(x, filters, (stride, stride), [(filters.shape[2] // 2,) * 2] * 2)
        scale, shift, mean, variance = (
            weights[f"{norm}.{part}"][:, None, None] for part in ("weight", "bias", "running_mean", "running_var")
        )
        return (x - mean) / np.sqrt(variance + 1e-5) * scale + shift

    x = jax.nn.relu(unit(x, "conv1", "bn1", 2))
    x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)])
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 1 + (f"{name}.downsample.0.weight" in weights)
        y = unit(jax.nn.relu(unit(x, f"{name}.conv1", f"{name}.bn1", stride)), f"{name}.conv2", f"{name}.bn2", 1)
        x = jax.nn.relu(y + (unit(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x))
    return np.asarray(x.mean(axis=(2, 3)))


@pytest.fixture(scope="module")
def weights_file(tmp_path_factory):
    generator, weights = np.random.default_rng(0), {"fc.weight": np.zeros((1000, 512)), "fc.bias": np.zeros(1000)}

    def add(convolution, norm, outputs, inputs, size):
        weights[f"{convolution}.weight"] = generator.normal(0, inputs**-0.5 / size, (outputs, inputs, size, size))
        weights.update({f"{norm}.{part}": generator.uniform(0.5, 1.5, outputs) for part in ("weight", "running_var")})
        weights.update({f"{norm}.{part}": generator.normal(0, 0.2, outputs) for part in ("bias", "running_mean")})

    add("conv1", "bn1", 64, 3, 7)
    for stage, width in enumerate((64, 128, 256, 512), 1):
        for block in (0, 1):
            name, inputs = f"layer{stage}.{block}", width // 2 if stage > 1 and not block else width
            add(f"{name}.conv1", f"{name}.bn1", width, inputs, 3)
            add(f"{name}.conv2", f"{name}.bn2", width, width, 3)
            if inputs != width:
                add(f"{name}.downsample.0", f"{name}.downsample.1", width, inputs, 1)
    path = tmp_path_factory.mktemp("weights") / "resnet18.safetensors"
    safetensors.numpy.save_file({name: array.astype(np.float32) for name, array in weights.items()}, path)
    return path


IMAGES = np.random.default_rng(1).integers(0, 256, (6, 64, 64, 3), np.uint8)


def test_frozen_pretrained_features_match_an_independent_forward_pass(weights_file, tmp_path):
    model = sw.NetworkClassifier(network=zoo.resnet18(weights=weights_file), freeze=True, image_size=64, epochs=2)
    model.fit(IMAGES, [0, 1] * 3).save(tmp_path / "model")
    x = ((IMAGES / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(0, 3, 1, 2).astype(np.float32)
    expected = resnet18_in_jax(safetensors.numpy.load_file(weights_file), x)
    assert np.abs(sw.load(tmp_path / "model").embed(IMAGES) - expected).max() < 1e-4 * np.abs(expected).max()


def test_weights_of_another_architecture_are_refused(weights_file):
    with pytest.raises(ValueError, match="does not fit this architecture"):
        sw.NetworkClassifier(network=zoo.resnet34(weights=weights_file), image_size=64).fit(IMAGES, [0, 1] * 3)
    with pytest.raises(FileNotFoundError, match=r"no file absent\.safetensors"):
        sw.NetworkClassifier(network=zoo.resnet18(weights="absent.safetensors")).fit(IMAGES, [0, 1] * 3)
