# One config, with nothing left to search.
version: 1
name: patients-balanced_forest
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: balanced_forest
  method: balanced_forest
  params: {}
search_space: {}
params: {ensemble: true, decision: argmax, trees: 4, min_leaf: 3, feature_share: 0.6077, encoding: 
    standard, pruner: asha}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
