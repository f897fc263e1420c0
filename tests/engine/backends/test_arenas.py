import gc
import weakref

import numpy as np

import slopewise as sw
from slopewise import nn
from slopewise.engine.backends.cpu import arenas


def test_a_smaller_program_borrows_only_memory_that_is_idle():
    lender = arenas.Lender()
    large = arenas.Arenas(1000)
    small = arenas.Arenas(10)
    taken = lender.arenas_for(large).take()
    assert lender.arenas_for(small) is small
    large.put_back(taken)
    assert lender.arenas_for(small).take() is taken


def test_a_larger_program_never_borrows():
    lender = arenas.Lender()
    small = arenas.Arenas(10)
    small.put_back(lender.arenas_for(small).take())
    assert len(lender.arenas_for(arenas.Arenas(11)).take().memory) == 11


def test_a_fit_takes_one_arena_and_the_model_does_not_keep_it(monkeypatch):
    made = []

    def poisoned(size):
        memory = allocate(size)
        memory[...] = np.nan
        made.append(weakref.ref(memory))
        return memory

    images = np.random.default_rng(0).random((64, 8, 8, 3), np.float32)
    labels = np.arange(64) % 2
    network = nn.Sequential(nn.Conv2d(16, 3), nn.BatchNorm(), nn.ReLU(), nn.GlobalAvgPool())
    settings = {"network": network, "epochs": 3, "batch_size": 32, "validation_fraction": None, "random_state": 0}
    expected = sw.NetworkClassifier(**settings).fit(images, labels).predict_proba(images)
    allocate = arenas.aligned_zeros
    monkeypatch.setattr(arenas, "aligned_zeros", poisoned)
    model = sw.NetworkClassifier(**settings).fit(images, labels)
    gc.collect()
    assert [each() for each in made] == [None]
    np.testing.assert_array_equal(model.predict_proba(images), expected)
