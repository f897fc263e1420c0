"""Which claims to investigate, when a missed fraud costs ten times a needless inquiry.

Run it on the vehicle claims of Angoss's sample data, known on Kaggle as fraud_oracle: python fraud.py FILE
"""

import sys

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import slopewise as sw

claims = sw.read_table(sys.argv[1]).drop(columns="PolicyNumber")
codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
columns = make_column_transformer((codes, make_column_selector(dtype_exclude="number")), remainder="passthrough")
peer = make_pipeline(columns, HistGradientBoostingClassifier(random_state=0))

result = sw.compare(
    claims,
    target="FraudFound_P",
    families=["linear", "trees"],
    rivals={"scikit-learn's trees": peer},  # it gets the same folds, and a threshold of its own
    threshold="auto",
    costs={"false_positive": 1, "false_negative": 10},
    by="BasePolicy",
    report="fraud.html",
)
print(result)
costs = result.comparison.score

flagged = result.predictions.query("prediction == 1").sort_values("probability_1", ascending=False)
print(f"\nInvestigate {len(flagged):,} of {len(claims):,} claims, from the top:\n{flagged.head()}")
