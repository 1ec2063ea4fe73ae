# One config, with nothing left to search.
# The data was in memory. Save it beside this as data.parquet.
version: 1
name: patients-balanced_forest
datasets:
- {name: patients, target: outcome, path: data.parquet}
methods:
- {name: balanced_forest, method: balanced_forest}
search_space: {}
params: {epochs: 4, encoding: standard, decision: tuned, trees: 2, min_leaf: 2}
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
