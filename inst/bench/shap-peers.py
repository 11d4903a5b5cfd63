"""Prints the CPU seconds that path-dependent TreeSHAP takes for 10,000 rows of a CSV file."""

import sys
import time

import pandas
import shap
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
# shap's time is in proportion to the rows, so a few are enough.
print("shap", seconds(shap.TreeExplainer(forest).shap_values, 300), sep=",")
woodelf = WoodelfExplainer(forest)
print("woodelf", seconds(lambda rows: woodelf.shap_values(rows, verbose=False), 10000), sep=",")
