"""Pretrained text models of BERT's architecture, with the pooling that sentence-transformers gives them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopewise import nn
from slopewise.zoo import configs, hub

POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
BLOCK = (
    "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
    "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
)  # fmt: skip


class Bert(NamedTuple):
    layers: nn.Sequential  # from the sum of a token's vector and its position's
    arrays: dict[str, np.ndarray]  # theirs; and "tokens", "positions", and the bytes of the "tokenizer"
    pooling: str
    normalizes: bool  # to a length of 1
    lowers_case: bool


def _pooling(model: str) -> tuple[str, bool]:
    """A model that says nothing gets the mean, as sentence-transformers would give it."""
    pooling = "mean"
    normalizes = False
    for module in hub.read_json(model, "modules.json", is_needed=False):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = hub.read_json(model, f"{module['path']}/config.json")
            chosen = [
                key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]
            ]
            pooling = config.get("pooling_mode") or "+".join(POOLINGS.get(each, each) for each in chosen)
            if pooling not in POOLINGS.values():
                raise ValueError(f"{model} has the pooling {pooling!r}, which Slopewise lacks.")
        elif kind == "Normalize":
            normalizes = True
        elif kind != "Transformer":
            raise ValueError(f"{model} has a module {kind!r}, which Slopewise lacks.")
    return pooling, normalizes


def read_bert(model: str) -> Bert:
    config = configs.read_config(model, configs.TEXT_TYPES)
    with configs.blaming(model):
        pooling, normalizes = _pooling(model)
        sentences = hub.read_json(model, "sentence_bert_config.json", is_needed=False)
        tokenizer = np.frombuffer(hub.require(model, "tokenizer.json").read_bytes(), np.uint8)
        width = config["hidden_size"]
        norm = nn.LayerNorm(config["layer_norm_eps"])
        dense = nn.Conv1d(config["intermediate_size"], 1), configs.activation_of(config), nn.Conv1d(width, 1)
        attention = nn.SelfAttention(config["num_attention_heads"])
        block = nn.Sequential(nn.Residual(attention), norm, nn.Residual(*dense), norm)
        layers = nn.Sequential(norm, *[block] * config["num_hidden_layers"])
        modules = [f"encoder.layer.{number}.{name}" for number in range(config["num_hidden_layers"]) for name in BLOCK]
        theirs = configs.read_arrays(model)
        arrays = configs.matched(model, layers.parameters((1, 2, width)), ["embeddings.LayerNorm", *modules], theirs)
        positions = theirs["embeddings.position_embeddings.weight"][: sentences.get("max_seq_length")]
        arrays["positions"] = positions.astype(np.float32) + theirs["embeddings.token_type_embeddings.weight"][0]
        arrays["tokens"] = theirs["embeddings.word_embeddings.weight"]
    return Bert(layers, arrays | {"tokenizer": tokenizer}, pooling, normalizes, bool(sentences.get("do_lower_case")))
