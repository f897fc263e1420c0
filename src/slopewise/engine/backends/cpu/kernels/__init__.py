"""One writer per root operation. Each stages a kernel, and says how its work may be divided."""

from __future__ import annotations

from collections.abc import Callable

from slopewise.engine.backends.cpu import algorithms
from slopewise.engine.backends.cpu.kernels import (
    attention,
    convolution,
    filter_gradient,
    gather,
    lookup,
    loops,
    narrow,
    paired,
    pooling,
    product,
    reductions,
    winograd,
    winograd_filters,
)
from slopewise.engine.backends.cpu.kernels.context import Kernel, Work
from slopewise.engine.program import operations as op

WRITERS: dict[type, Callable[[Kernel], Work]] = {
    type(None): loops.elementwise,
    op.Concatenate: loops.concatenate,
    op.Reshape: loops.flatten,
    op.Shared: loops.offer,
    op.Reduce: reductions.reduce,
    op.Gather: gather.gather,
    op.Product: product.product,
    op.Convolution: convolution.convolution,
    op.ConvolutionInputGradient: convolution.input_gradient,
    op.ConvolutionFilterGradient: filter_gradient.filter_gradient,
    algorithms.NarrowConvolution: narrow.convolution,
    algorithms.NarrowInputGradient: narrow.input_gradient,
    algorithms.NarrowFilterGradient: narrow.filter_gradient,
    algorithms.PairedProduct: paired.product,
    algorithms.PairedConvolution: convolution.convolution,
    algorithms.PairedInputGradient: convolution.input_gradient,
    algorithms.PairedFilterGradient: paired.filter_gradient,
    algorithms.ReversedFilters: convolution.reversed_filters,
    algorithms.WinogradFilters: winograd_filters.filters,
    algorithms.WinogradOfTaps: winograd.convolution,
    algorithms.WinogradConvolution: winograd.convolution,
    algorithms.WinogradFilterGradient: winograd.filter_gradient,
    op.Compare: attention.compare,
    op.Mix: attention.mix,
    op.Lookup: lookup.lookup,
    op.LookupGradient: lookup.lookup_gradient,
    op.Pool: pooling.pool,
    op.PoolGradient: pooling.pool_gradient,
}
