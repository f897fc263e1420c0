"""Tiny models with random weights, in the layouts of the hub; and their outputs, in plain NumPy."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy import special

from slopewise.zoo import hub

WIDTH = 16
WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    *["a", "the", "good", "fine", "great", "bad", "poor", "awful", "buy", "thing", "price", "day", "is", "was"],
]
SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "layer_norm_eps": 1e-6}
PARTS = {
    "bert": ["attention.self", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"],
    "vit": ["attention.attention", "layernorm_before", "intermediate.dense", "output.dense", "layernorm_after"],
    "dinov2": ["attention.attention", "norm1", "mlp.fc1", "mlp.fc2", "norm2"],
}


def real_model(name):
    try:
        hub.require(name, hub.WEIGHTS)
    except (OSError, ImportError) as error:
        pytest.skip(str(error))
    return name


def _write(folder, kind, shapes, config):
    generator = np.random.default_rng(0)
    attention, first_norm, wider, narrower, second_norm = PARTS[kind]
    block = {f"{attention}.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    block |= {"attention.output.dense": (WIDTH, WIDTH), wider: (2 * WIDTH, WIDTH), narrower: (WIDTH, 2 * WIDTH)}
    block |= {first_norm: (WIDTH,), second_norm: (WIDTH,)}
    for number in range(2):
        for name, shape in block.items():
            shapes[f"encoder.layer.{number}.{name}.weight"] = shape
            shapes[f"encoder.layer.{number}.{name}.bias"] = shape[:1]
        if kind == "dinov2":
            shapes |= {f"encoder.layer.{number}.layer_scale{at}.lambda1": (WIDTH,) for at in (1, 2)}
    arrays = {}
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and not name.endswith("bias")
        prefix = "vit." if kind == "vit" else ""
        arrays[prefix + name] = generator.normal(is_scale, 0.25, shape).astype(np.float32)
    folder.mkdir(parents=True)
    save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    sizes = SIZES | {"model_type": kind, "intermediate_size": 2 * WIDTH, "mlp_ratio": 2, "hidden_act": "gelu"}
    (folder / "config.json").write_text(json.dumps(sizes | config))
    return str(folder)


def tiny_bert(folder, pooling="mean_tokens", most=100):
    shapes = {f"embeddings.LayerNorm.{part}": (WIDTH,) for part in ("weight", "bias")}
    for name, rows in {"word": len(WORDS), "position": 128, "token_type": 2}.items():
        shapes[f"embeddings.{name}_embeddings.weight"] = rows, WIDTH
    name = _write(folder, "bert", shapes, {"vocab_size": len(WORDS), "max_position_embeddings": 128})
    sides = {"direction": "Right", "pad_to_multiple_of": None, "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": {"Fixed": 8}, **sides},
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    modules = [{"type": f"models.{kind}", "path": kind} for kind in ("Transformer", "Pooling", "Normalize")]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": most}))
    return name


def tiny_vit(folder, kind="dinov2", stored_side=12):
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + (stored_side // 4) ** 2, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, 4, 4),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        "layernorm.weight": (WIDTH,),
        "layernorm.bias": (WIDTH,),
    }
    name = _write(folder, kind, shapes, {"patch_size": 4, "image_size": stored_side})
    prepared = {"size": 12, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    if kind == "dinov2":
        crop = {"height": 12, "width": 12}
        prepared |= {"size": {"shortest_edge": 15}, "do_center_crop": True, "crop_size": crop, "resample": 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(prepared))
    return name


class Plain:
    """One example at a time, in float64."""

    def __init__(self, folder):
        self.kind = json.loads((folder / "config.json").read_text())["model_type"]
        arrays = load_file(folder / "model.safetensors")
        self.arrays = {name.removeprefix("vit."): array.astype(float) for name, array in arrays.items()}

    def dense(self, x, name):
        return x @ self.arrays[f"{name}.weight"].reshape(-1, x.shape[1]).T + self.arrays[f"{name}.bias"]

    def norm(self, x, name):
        normal = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return normal * self.arrays[f"{name}.weight"] + self.arrays[f"{name}.bias"]

    def block(self, x, layer):
        attention, first_norm, wider, narrower, second_norm = (f"{layer}.{part}" for part in PARTS[self.kind])

        def attend(x):
            heads = (np.hsplit(self.dense(x, f"{attention}.{part}"), 2) for part in ("query", "key", "value"))
            mixed = [special.softmax(q @ k.T / np.sqrt(WIDTH / 2), axis=1) @ v for q, k, v in zip(*heads, strict=True)]
            return self.dense(np.hstack(mixed), f"{layer}.attention.output.dense")

        def feed(x):
            wide = self.dense(x, wider)
            return self.dense(wide * special.ndtr(wide), narrower)

        if self.kind == "bert":
            x = self.norm(x + attend(x), first_norm)
            return self.norm(x + feed(x), second_norm)
        x = x + attend(self.norm(x, first_norm)) * self.arrays.get(f"{layer}.layer_scale1.lambda1", 1)
        return x + feed(self.norm(x, second_norm)) * self.arrays.get(f"{layer}.layer_scale2.lambda1", 1)

    def blocks(self, x):
        return self.block(self.block(x, "encoder.layer.0"), "encoder.layer.1")

    def of_text(self, text, most=100):
        words = ["[CLS]", *text.lower().split()[: most - 2], "[SEP]"]
        x = self.arrays["embeddings.word_embeddings.weight"][[WORDS.index(w) if w in WORDS else 1 for w in words]]
        x = x + self.arrays["embeddings.position_embeddings.weight"][: len(x)]
        return self.blocks(
            self.norm(x + self.arrays["embeddings.token_type_embeddings.weight"][0], "embeddings.LayerNorm")
        )

    def of_pixels(self, pixels):
        x = (pixels / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]
        patches = x.reshape(3, 4, 3, 4, 3).transpose(0, 2, 4, 1, 3).reshape(9, -1)
        x = np.vstack(
            [self.arrays["embeddings.cls_token"][0], self.dense(patches, "embeddings.patch_embeddings.projection")]
        )
        return self.norm(self.blocks(x + self.arrays["embeddings.position_embeddings"][0]), "layernorm")[0]
