"""How good a model of images is after so many seconds, beside the same recipe in compiled PyTorch."""

import statistics
import sys
import tempfile
from pathlib import Path

import slopewise as sw
from benchmarks.accuracy import FASHION
from benchmarks.report import in_process, result_of, spread, table


def _accuracies(values):
    return f"{statistics.median(values):.2%} ({min(values):.2%} to {max(values):.2%})"


def _ours(folder, seconds, flags, seed):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model")
        arguments = folder, "--seconds", seconds, *flags, "--seed", seed, "--json", "--out", path
        return result_of(in_process("slopewise", "train", *arguments)), sw.load(path)


def time_to_accuracy(options):
    """Each round has a seed of its own."""
    from benchmarks import recipe_peer

    flips = ["--augment", "shift,flip"]
    jobs = {
        "Fashion-MNIST in 120 s": (FASHION, 120, []),
        "CIFAR-10 in 300 s": (options.data / "cifar10", 300, flips),
        "CIFAR-10 in 1,200 s": (options.data / "cifar10", 1200, flips),
    }
    rows = []
    for name, (folder, seconds, flags) in jobs.items():
        if options.only not in name:
            continue
        parts = [sw.read_images(folder, split=split) for split in ("train", "test")]
        ours = []
        taken = []
        theirs = []
        for seed in range(options.rounds):
            result, model = _ours(folder, seconds, flags, seed)
            accuracy, epochs = recipe_peer.train_and_score(model.recipe_, *parts, seconds)
            ours.append(result["scores"]["accuracy"])
            taken.append(result["seconds"])
            theirs.append(accuracy)
            print(name, ours[-1], taken[-1], f"PyTorch: {accuracy} in {epochs:.1f} epochs", file=sys.stderr)
        rows.append([name, _accuracies(ours), spread(taken), _accuracies(theirs)])
    return table(["Data, budget", "Our accuracy", "Our time", "Compiled PyTorch's accuracy"], rows)
