"""PyTorch, as a careful user writes it: data in one tensor, channels last, and a fused optimiser."""

import contextlib
import time

import torch

from slopewise import nn


class Branches(torch.nn.Module):
    def __init__(self, main, shortcut, adds):
        super().__init__()
        self.main, self.shortcut, self.adds = main, shortcut, adds

    def forward(self, x):
        return self.main(x).add_(self.shortcut(x)) if self.adds else torch.cat([self.shortcut(x), self.main(x)], 1)


def translate(layer, x):
    """The same layer in PyTorch, and its output for the shape-only tensor `x`."""
    match layer:
        case nn.Sequential():
            modules = []
            for each in layer.layers:
                module, x = translate(each, x)
                modules.append(module)
            return torch.nn.Sequential(*modules), x
        case nn.Residual() | nn.Concatenate():
            main, y = translate(nn.Sequential(*layer.layers), x)
            shortcut, kept = translate(layer.shortcut or nn.Sequential(), x)
            adds = isinstance(layer, nn.Residual)
            return Branches(main, shortcut, adds), y if adds else (kept[0] + y[0], *y[1:])
        case nn.Dense():
            return torch.nn.Linear(x[0], layer.units, layer.bias), (layer.units,)
        case nn.Conv2d():
            module = torch.nn.Conv2d(x[0], layer.filters, layer.size, layer.stride, layer.padding, bias=layer.bias)
            return module, (layer.filters, *_sides(layer, x))
        case nn.Whitening():
            module = torch.nn.Conv2d(x[0], 2 * layer.directions, layer.size, layer.stride, bias=False)
            return module, (module.out_channels, *((side - layer.size) // layer.stride + 1 for side in x[1:]))
        case nn.MaxPool(padding="same", stride=None):
            return torch.nn.MaxPool2d(layer.size, ceil_mode=True), (x[0], *(-(-side // layer.size) for side in x[1:]))
        case nn.MaxPool() | nn.AvgPool():
            kind = torch.nn.MaxPool2d if isinstance(layer, nn.MaxPool) else torch.nn.AvgPool2d
            return kind(layer.size, layer.stride, layer.padding), (x[0], *_sides(layer, x))
        case nn.GlobalAvgPool():
            return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()), x[:1]
        case nn.Flatten():
            return torch.nn.Flatten(), (torch.Size(x).numel(),)
        case nn.BatchNorm():
            return torch.nn.BatchNorm2d(x[0]), x
        case nn.Dropout():
            return torch.nn.Dropout(layer.rate), x
        case nn.ReLU():
            return torch.nn.ReLU(inplace=True), x
        case nn.GELU():
            return torch.nn.GELU(), x
    raise NotImplementedError(layer)


def _sides(layer, x):
    return [(side + 2 * layer.padding - layer.size) // (layer.stride or layer.size) + 1 for side in x[1:]]


def fitter(case, device, compiled=False, channels_last=True, autocast=False):
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False  # true float32, like ours
    layout = torch.channels_last if channels_last else torch.contiguous_format
    torch.compiler.reset()  # or it would compile the next network for any shape, which is slower
    forward = torch.compile(_loss, mode="reduce-overhead", dynamic=False) if compiled else _loss

    def fit(x, y):
        network = nn.Sequential(case.network, nn.Dense(case.classes))
        model = translate(network, (case.example[-1], *case.example[:-1]))[0].to(device)
        x, y = torch.from_numpy(x).to(device), torch.from_numpy(y).to(device)
        if case.is_table:
            optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)
        else:
            model, x = model.to(memory_format=layout), x.permute(0, 3, 1, 2).contiguous(memory_format=layout)
            optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9, fused=True)
        start = time.perf_counter()
        for _ in range(case.epochs):
            for rows in torch.randperm(len(x), device=device).split(case.batch):
                optimizer.zero_grad()
                with torch.autocast(device, torch.bfloat16) if autocast else contextlib.nullcontext():
                    loss = forward(model, x.index_select(0, rows) if case.is_table else x[rows], y[rows])
                loss.backward()
                optimizer.step()
        return {"loss": loss.item(), "steps": time.perf_counter() - start}

    return fit


def _loss(model, x, y):
    return torch.nn.functional.cross_entropy(model(x), y)
