"""Prints the CPU seconds that path-dependent TreeSHAP takes for 10,000 rows of a CSV file."""

import sys
import time

import fasttreeshap
import pandas
import shap
import shapiq
from sklearn.ensemble import RandomForestRegressor
from woodelf import WoodelfExplainer

x = pandas.read_csv(sys.argv[1])
y = x.pop("y")
# Regression on 0 and 1 splits as Gini does, and has the one output that woodelf needs.
forest = RandomForestRegressor(100, max_depth=10, max_features="sqrt", random_state=1, n_jobs=2)
forest.fit(x, y)


def seconds(explain, rows):
    start = time.process_time()
    explain(x[:rows])
    return (time.process_time() - start) * 10000 / rows


print("peer,seconds")
# The times of shap and shapiq are in proportion to the rows, so a few are enough.
print("shap", seconds(shap.TreeExplainer(forest).shap_values, 300), sep=",")
woodelf = WoodelfExplainer(forest)
print("woodelf", seconds(lambda rows: woodelf.shap_values(rows, verbose=False), 10000), sep=",")
fast = fasttreeshap.TreeExplainer(forest, algorithm="v2", n_jobs=1)
print("fasttreeshap", seconds(fast.shap_values, 10000), sep=",")
interactions = shapiq.TreeExplainer(forest, max_order=1, index="SV")
print("shapiq", seconds(lambda rows: interactions.explain_X(rows.to_numpy()), 5), sep=",")
