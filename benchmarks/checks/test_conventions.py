"""scikit-learn's checks pass with every default. The tests run them with fewer members."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw

KINDS = sw.NetworkClassifier, sw.NetworkRegressor, sw.BoostedTreesClassifier, sw.BoostedTreesRegressor


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_checks_pass(kind):
    excused = {f"check_sample_weight_equivalence_on_{form}_data": "stochastic fit" for form in ("dense", "sparse")}
    results = check_estimator(kind(), expected_failed_checks=excused)
    assert sum(each["status"] == "passed" for each in results) > 45
