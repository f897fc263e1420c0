"""Our default recipe for images, written in compiled PyTorch and given the same seconds."""

import math
import time

import numpy as np
import torch
from torch.nn import functional

from benchmarks.torch_peer import translate
from slopewise import nn
from slopewise.families.network.muon import QUINTIC

WHITENED_IMAGES = 5_000
PREDICTED_IMAGES = 500


def _model(recipe, images, classes):
    """It starts as ours does: whitening from the images, and convolutions that pass their inputs on."""
    height, width, channels = images.shape[1:]
    model, _ = translate(nn.Sequential(recipe.network, nn.Dense(classes)), (channels, height, width))
    whitening, *convolutions = (each for each in model.modules() if isinstance(each, torch.nn.Conv2d))
    measured = recipe.network.first.measured(images[:WHITENED_IMAGES].numpy())
    whitening.weight.data = torch.from_numpy(measured).float().permute(3, 2, 0, 1)
    whitening.requires_grad_(False)
    for convolution in convolutions:
        torch.nn.init.dirac_(convolution.weight[: convolution.in_channels])
    return model.to(memory_format=torch.channels_last), [each.weight for each in convolutions]


@torch.compile(dynamic=False)
def _loss(model, x, y, smoothing):
    return functional.cross_entropy(model(x), y, label_smoothing=smoothing)


@torch.compile(dynamic=False)
def _muon_step(weights, gradients, velocities, rate, momentum, iterations):
    linear, cubic, quintic = QUINTIC
    for weight, gradient, velocity in zip(weights, gradients, velocities, strict=True):
        velocity.mul_(momentum).add_(gradient)
        x = (gradient + momentum * velocity).flatten(1)
        x = x / x.norm()
        for _ in range(iterations):
            gram = x @ x.T
            x = linear * x + (cubic * gram + quintic * gram @ gram) @ x
        weight.mul_(math.sqrt(len(weight)) / weight.norm()).sub_(rate * x.view(weight.shape))


def _batches(images, labels, recipe):
    """Without end. Each image is shifted at random and, if the recipe flips, mirrored in every second epoch."""
    count, height, width, _ = images.shape
    shift = recipe.augment.shift
    mirrored = torch.rand(count) < 0.5 * recipe.augment.flip
    while True:
        for rows in torch.randperm(count)[: count - count % recipe.batch_size].split(recipe.batch_size):
            down, across = torch.randint(-shift, shift + 1, (2, len(rows), 1))
            lines = (torch.arange(height) + down).clamp(0, height - 1)
            columns = (torch.arange(width) + across).clamp(0, width - 1)
            columns = torch.where(mirrored[rows, None], columns.flip(1), columns)
            yield images[rows[:, None, None], lines[:, :, None], columns[:, None]].permute(0, 3, 1, 2), labels[rows]
        mirrored ^= recipe.augment.flip


def _train(model, filters, batches, recipe, seconds):
    """Returns the steps taken. The schedule follows the clock."""
    rule = recipe.optimizer
    output = model[-1]
    offsets = [each for each in model.parameters() if each.ndim == 1]
    groups = [{"params": [output.weight]}, {"params": offsets, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, betas=(rule.beta1, rule.beta2), weight_decay=rule.weight_decay, fused=True)
    velocities = [torch.zeros_like(each) for each in filters]
    steps = 0
    start = time.perf_counter()
    while (used := (time.perf_counter() - start) / seconds) < 1:
        rate = recipe.learning_rate * float(recipe.schedule.factor(np.array(used), 1, []))
        for group in adam.param_groups:
            group["lr"] = rule.adam_share * rate
        model.zero_grad()
        _loss(model, *next(batches), recipe.loss.label_smoothing).backward()
        adam.step()
        with torch.no_grad():
            gradients = [each.grad for each in filters]
            _muon_step(filters, gradients, velocities, torch.tensor(rate), rule.momentum, rule.iterations)
        steps += 1
    return steps


def train_and_score(recipe, training, test, seconds):
    """The accuracy, and the epochs that fitted in. Compiling and scoring are not counted against the seconds."""
    torch.set_flush_denormal(True)
    torch.compiler.reset()
    classes = np.unique(training[1])
    mean = training[0].mean(axis=(0, 1, 2))
    deviation = training[0].std(axis=(0, 1, 2))
    images, new = (torch.from_numpy((part[0] - mean) / deviation).float() for part in (training, test))
    batches = _batches(images, torch.from_numpy(np.searchsorted(classes, training[1])), recipe)
    _train(*_model(recipe, images, len(classes)), batches, recipe, 0.1)
    model, filters = _model(recipe, images, len(classes))
    steps = _train(model, filters, batches, recipe, seconds)
    model.eval()
    with torch.no_grad():
        parts = new.permute(0, 3, 1, 2).split(PREDICTED_IMAGES)
        scores = torch.cat([model(x) + model(x.flip(3)) if recipe.augment.flip else model(x) for x in parts])
    accuracy = float(np.mean(classes[scores.argmax(1).numpy()] == test[1]))
    return accuracy, steps * recipe.batch_size / len(images)
