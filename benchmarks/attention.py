"""Transformers: embedding beside PyTorch and ONNX Runtime, a training step, and whole jobs."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import slopewise as sw
from benchmarks.report import duration, in_turns, lead, spread, table, timed
from slopewise import zoo
from slopewise.data.encoders.pictures import PictureEncoder
from slopewise.data.encoders.texts import TextEncoder
from slopewise.data.schema.kinds.encoded import BEST_FOR_PICTURES, BEST_FOR_TEXT
from slopewise.host.cores import available_cores

PHOTOS = 32
SENTENCES = 1_000
STEPS = 5


def _runners(name, example):
    """PyTorch and ONNX Runtime, each as a function from a dict of arrays to the last layer's tokens."""
    import onnxruntime
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()

    class Tokens(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return self.model(**dict(zip(example, inputs, strict=True))).last_hidden_state

    tokens = Tokens().eval()
    axes = {key: {0: "rows", 1: "steps"} if array.ndim == 2 else {0: "rows"} for key, array in example.items()}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = available_cores()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        inputs = tuple(map(torch.from_numpy, example.values()))
        torch.onnx.export(tokens, inputs, path, input_names=list(example), dynamic_axes=axes, dynamo=False)
        session = onnxruntime.InferenceSession(path, settings)

    def in_torch(inputs):
        with torch.inference_mode():
            return tokens(*map(torch.from_numpy, inputs.values())).numpy()

    return {"PyTorch": in_torch, "ONNX Runtime": lambda inputs: session.run(None, inputs)[0]}


def _at_best_batch(function, sizes):
    function(sizes[0])
    best = min(sizes, key=lambda size: timed(function, size)[0])
    return lambda: function(best)


def _photos():
    encoder = PictureEncoder.named(BEST_FOR_PICTURES)
    pixels = np.random.default_rng(0).integers(0, 256, (PHOTOS, 224, 224, 3), np.uint8)
    mean, scale = (encoder.arrays[name].astype(np.float32) for name in ("input.mean", "input.scale"))

    def prepared(some):
        return {"pixel_values": np.ascontiguousarray(((some - mean) * scale).transpose(0, 3, 1, 2))}

    functions = {"Slopewise": lambda: encoder.computed(pixels)}
    for name, run in _runners(BEST_FOR_PICTURES, prepared(pixels[:2])).items():
        functions[name] = _at_best_batch(
            lambda size, run=run: np.vstack(
                [run(prepared(pixels[at : at + size]))[:, 0] for at in range(0, PHOTOS, size)]
            ),
            (1, 4, 16),
        )
    return functions


def _sentences(data):
    """The peers sort them by length, so that a batch has little padding."""
    import transformers

    encoder = TextEncoder.named(BEST_FOR_TEXT)
    texts = pd.read_csv(data / "jobs/banking_test.csv.gz").sample(SENTENCES, random_state=0).iloc[:, 0].tolist()
    tokenizer = transformers.AutoTokenizer.from_pretrained(BEST_FOR_TEXT).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def padded(rows):
        numbers = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])
        return {"input_ids": numbers, "attention_mask": (numbers > 0).astype(np.int64)}

    def embedded(size, run):
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        order = np.argsort(list(map(len, rows)))
        features = np.empty((len(rows), encoder.width), np.float32)
        for some in np.array_split(order, len(rows) // size):
            inputs = padded([rows[at] for at in some])
            features[some] = (inputs["attention_mask"].astype(np.float32)[:, None] @ run(inputs))[:, 0]
        return features / np.linalg.norm(features, axis=1, keepdims=True)

    functions = {"Slopewise": lambda: encoder.computed(texts)}
    for name, run in _runners(BEST_FOR_TEXT, padded([[101, 5, 102], [101, 102]])).items():
        functions[name] = _at_best_batch(lambda size, run=run: embedded(size, run), (8, 32, 64))
    return functions


def _table(first_column, rows, rounds, peers):
    lines = []
    for name, functions in rows.items():
        cold, warm = in_turns(functions, rounds)
        cells = [f"{lead(warm[peer], warm['Slopewise'])}, {duration(cold[peer])} at first" for peer in peers]
        lines.append([name, duration(cold["Slopewise"]), spread(warm["Slopewise"]), *cells])
    return table([first_column, "Our first call", "Later calls", *peers], lines)


def embedding(options):
    warnings.simplefilter("ignore")
    rows = {f"{PHOTOS} photos, DINOv2 small": _photos(), f"{SENTENCES:,} sentences, MiniLM": _sentences(options.data)}
    found = _table("Work", rows, options.rounds, ["PyTorch", "ONNX Runtime"])
    for ours, *others in (functions.values() for functions in rows.values()):
        assert all(np.allclose(ours(), other(), atol=2e-3) for other in others), "all must do the same work"
    return found


def _torch_vit():
    import torch

    class Vit(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.patches = torch.nn.Conv2d(3, 192, 4, 4)
            self.positions = torch.nn.Parameter(0.02 * torch.randn(64, 192))
            block = torch.nn.TransformerEncoderLayer(192, 3, 768, 0.0, "gelu", batch_first=True, norm_first=True)
            self.blocks = torch.nn.TransformerEncoder(block, 6, torch.nn.LayerNorm(192), enable_nested_tensor=False)
            self.output = torch.nn.Linear(192, 10)

        def forward(self, x, y):
            tokens = self.blocks(self.patches(x).flatten(2).mT + self.positions)
            return torch.nn.functional.cross_entropy(self.output(tokens.mean(1)), y)

    return Vit()


def vit_step(options):
    import torch

    torch.set_flush_denormal(True)
    x = np.random.default_rng(0).standard_normal((64 * STEPS, 32, 32, 3), np.float32)
    y = np.arange(len(x)) % 10
    settings = {"optimizer": "adamw", "batch_size": 64, "scaling": None, "loss": "logistic"}
    ours = sw.NetworkClassifier(network=zoo.vit(), **settings)

    def peer(is_compiled):
        model = _torch_vit()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        forward = torch.compile(model) if is_compiled else model

        def epoch():
            for rows in torch.randperm(len(x)).split(64):
                optimizer.zero_grad()
                forward(torch.from_numpy(x).permute(0, 3, 1, 2)[rows], torch.from_numpy(y)[rows]).backward()
                optimizer.step()

        return epoch

    functions = {"Slopewise": lambda: ours.partial_fit(x, y), "PyTorch": peer(False), "torch.compile": peer(True)}
    rows = {f"{STEPS} steps of 64 images of 32x32": functions}
    return _table("ViT of 6 layers, width 192", rows, options.rounds, ["PyTorch", "torch.compile"])


def pretrained(options):
    """Each is one command at its defaults."""
    warnings.simplefilter("ignore")
    jobs = options.data / "jobs"
    houses = {"data": jobs / "houses/houses.csv", "target": "price", "folds": 5}
    banking = {"data": jobs / "banking_train.csv.gz", "test": jobs / "banking_test.csv.gz"}
    runs = {
        "TrashNet, 30 photos a class, ResNet-18": {"data": jobs / "trashnet", "weights": "timm/resnet18.a1_in1k"},
        "The same, DINOv2 small": {"data": jobs / "trashnet", "weights": BEST_FOR_PICTURES},
        "BANKING77, a bag of words": banking,
        "The same, MiniLM": banking | {"text_model": BEST_FOR_TEXT},
        "200 houses, the photo alone": houses
        | {"weights": BEST_FOR_PICTURES, "ignore": ["beds", "baths", "area", "zip"]},
        "The same, four columns alone": houses | {"ignore": "photo"},
        "The same, both": houses | {"weights": BEST_FOR_PICTURES},
    }
    rows = []
    for name, arguments in runs.items():
        if options.only in name:
            seconds, result = timed(lambda arguments=arguments: sw.train(**arguments))
            value = result.scores.value.iloc[0]
            rows.append([name, f"{value:.1%}" if value < 1 else f"RMSE {value:,.0f}", duration(seconds)])
    return table(["Job", "Score", "Time"], rows)
