"""From a table of customers to a ranked list with risks and reasons, on the command line. The table is generated."""

import subprocess
import sys

import numpy as np
import pandas as pd

generator, count = np.random.default_rng(0), 2000
customers = pd.DataFrame(
    {
        "customer": [f"C-{number:05}" for number in range(count)],
        "contract": generator.choice(["Monthly", "One year", "Two years"], count),
        "months": generator.integers(1, 72, count),
        "bill": [f"${amount:.2f}" if amount > 22 else "n/a" for amount in generator.uniform(20, 120, count)],
        "complaints": generator.poisson(0.6, count),
    }
)
odds = 1.5 * (customers.contract == "Monthly") - 0.04 * customers.months + 0.7 * customers.complaints - 1
customers["left"] = np.where(generator.logistic(size=count) < odds, "Yes", "No")
customers.to_csv("churn.csv", index=False)

for command in (
    "compare churn.csv --target left --family linear --family trees --out churn.slopewise --report churn.html",
    "explain churn.slopewise churn.csv --out ranked.csv",
):
    print(f"\n$ slopewise {command}", flush=True)
    subprocess.run([sys.executable, "-m", "slopewise", *command.split()], check=True)
ranked = pd.read_csv("ranked.csv")
