"""The activations that both libraries have, without settings."""

import torch

from slopewise.nn import activations

MODULES: dict[type[activations.Activation], type[torch.nn.Module]] = {
    activations.GELU: torch.nn.GELU,
    activations.Identity: torch.nn.Identity,
    activations.Mish: torch.nn.Mish,
    activations.ReLU: torch.nn.ReLU,
    activations.SELU: torch.nn.SELU,
    activations.Sigmoid: torch.nn.Sigmoid,
    activations.SiLU: torch.nn.SiLU,
    activations.Softplus: torch.nn.Softplus,
    activations.Tanh: torch.nn.Tanh,
}
