"""House prices, each with an interval and with reasons that add up.

Run it on the Ames houses of Dean De Cock (2011), as in Kaggle's House Prices: python houses.py train.csv
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import slopewise as sw

houses = sw.read_table(sys.argv[1]).drop(columns="Id")
sold = houses[:-5]
for_sale = houses[-5:].drop(columns="SalePrice")

result = sw.train(sold, target="SalePrice", model="trees", log_target=True, interval=0.9)
print(result)

codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
columns = make_column_transformer((codes, make_column_selector(dtype_exclude="number")), remainder="passthrough")
trees = make_pipeline(columns, HistGradientBoostingRegressor(random_state=0))
peer = TransformedTargetRegressor(trees, func=np.log, inverse_func=np.exp)
theirs = sw.train(sold, target="SalePrice", model=peer, scoring="rmsle")  # the same seed gives the same folds
errors = {"Slopewise": result.scores.value.rmsle, "scikit-learn": theirs.scores.value.rmsle}
print("\nRMSLE:", ", ".join(f"{name} {error:.4f}" for name, error in errors.items()))

print(sw.predict(result.model, for_sale, interval=0.9).round())
why = sw.explain(result.model, for_sale, background=sold)
prices = np.exp(why.base + why.contributions.sum(axis=1))  # so a contribution of 0.1 is about 10% of the price
sw.plot.waterfall(why, for_sale.index[0])
plt.savefig("houses.png")
