"""A premium for a year of cover: the expected number of claims in a year, times the expected cost of a claim.

Run it on dataCar, of P. de Jong and G. Heller (2008), from the R package insuranceData: python premium.py FILE
"""

import sys

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import slopewise as sw

LEVELS = ["veh_body", "gender", "area", "agecat", "veh_age"]
INPUTS = ["veh_value", *LEVELS]
kinds = dict.fromkeys(LEVELS, "category")
policies = sw.read_table(sys.argv[1])

columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), LEVELS), remainder="passthrough")
peer = make_pipeline(columns, PoissonRegressor(alpha=1e-4, solver="newton-cholesky"))
counts = sw.compare(
    policies[[*INPUTS, "exposure", "numclaims"]],
    target="numclaims",
    exposure="exposure",
    kinds=kinds,
    families=["linear", "trees"],
    rivals={"scikit-learn's GLM": peer},
    by="agecat",
    report="premium.html",
)
print(counts)
deviances = counts.comparison.score

claimed = policies.query("numclaims > 0").eval("cost = claimcst0 / numclaims")
options = {"model": "linear", "loss": "gamma", "sample_weight": "numclaims", "kinds": kinds}
sizes = sw.train(claimed[[*INPUTS, "numclaims", "cost"]], target="cost", **options)
print(f"\n{sizes}")

premium = pd.Series(counts.model.predict(policies) * sizes.model.predict(policies))  # with no exposure, a rate
balance = (premium * policies.exposure).sum() / policies.claimcst0.sum()
print(f"\nPremiums for a year, by the driver's age class:\n{premium.groupby(policies.agecat).mean().round()}")
print(f"Together they pay for {balance:.1%} of the claims.")
