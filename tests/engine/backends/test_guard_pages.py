"""Every array that native code sees lies against a page that cannot be touched, so a stray access kills the test."""

import ctypes
import math
import mmap
import sys

import numpy as np
import pytest
from helpers import assert_agree, gradients_on
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import image_layers, widths

from slopewise import nn
from slopewise.engine.backends.cpu import CpuBackend, arenas, backend
from slopewise.engine.backends.reference import ReferenceBackend
from slopewise.engine.jit.target import runnable_targets
from slopewise.families.network.augmentation import Augmentation

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="pages are protected with mprotect")


def guarded(shape, dtype, at_end, alignment=1):
    size, page = math.prod(shape) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    room = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for offset in (0, page + room):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0)
    start = page + at_end * ((room - size) // alignment * alignment)
    return memory[start : start + size].view(dtype).reshape(shape)


class GuardedNumpy:
    def __init__(self, at_end):
        self.empty = lambda shape, dtype: guarded(shape, dtype, at_end)

    def __getattr__(self, name):
        return getattr(np, name)


@pytest.mark.parametrize("target", runnable_targets().values(), ids=runnable_targets())
@settings(max_examples=12)
@given(
    st.one_of(
        st.tuples(st.builds(nn.Dense, widths), st.tuples(st.just(1), st.just(1), widths)),
        st.tuples(image_layers(), st.tuples(st.integers(5, 13), st.integers(5, 13), st.sampled_from([1, 3, 17, 64]))),
        st.tuples(st.just(nn.Conv2d(48, 3, padding=1)), st.tuples(st.integers(7, 18), st.just(13), st.just(33))),
        st.tuples(
            st.just(nn.Sequential(nn.Conv2d(2, 5, padding=2), nn.Conv2d(3, 3, 2))),
            st.tuples(st.integers(5, 13), st.integers(5, 20), st.just(1)),
        ),
    ),
    st.sampled_from([1, 3, 9]),
    st.booleans(),
)
def test_kernels_stay_inside_their_arrays(target, case, batch, pixels):
    (layers, example), check = case, backend._checked
    try:
        (phi := nn.Sequential(layers, nn.Flatten())).count_parameters(example)
    except ValueError:
        assume(False)
    options = {"pixels": True, "augmentation": Augmentation(shift=2, flip=True)} if pixels and example[0] > 1 else {}
    expected = gradients_on(ReferenceBackend(np.float64), phi, example, batch + 1, batch, **options)
    for at_end in (True, False):

        def copied(*arguments, at_end=at_end):
            array = check(*arguments)
            (copy := guarded(array.shape, array.dtype, at_end))[...] = array
            return copy

        with pytest.MonkeyPatch.context() as patch:
            for module in (backend, arenas):
                patch.setattr(module, "aligned_zeros", lambda size, end=at_end: guarded((size,), np.float32, end, 64))
            patch.setattr(backend, "_checked", copied)
            patch.setattr(backend, "np", GuardedNumpy(at_end))
            assert_agree(gradients_on(CpuBackend(2, target), phi, example, batch + 1, batch, **options), expected, 1e-3)
