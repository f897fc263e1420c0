"""slopewise demo"""

from __future__ import annotations

from slopewise.cli import options
from slopewise.cli.train import fit_and_report


def demo(json: options.Json = False) -> None:
    """Learn to read handwritten digits, from a small sample that needs no download."""
    from sklearn.datasets import load_digits

    from slopewise.cli.datasets import Dataset
    from slopewise.data.columns import Column
    from slopewise.estimators.networks import NetworkClassifier

    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    dataset = Dataset(pixels, digits.to_numpy(), "classification", (Column("digit"),))
    fit_and_report(NetworkClassifier(random_state=0, verbose=True), dataset, "Handwritten digits", None, json)
    if not json:
        print("Now try your own data: slopewise train TABLE.csv --target COLUMN")
