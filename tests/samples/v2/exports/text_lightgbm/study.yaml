# One config, with nothing left to search.
version: 1
name: tickets-lightgbm
datasets:
- {name: tickets, path: /data/v1/tickets.csv, target: queue}
methods:
- name: lightgbm
  method: lightgbm
  params: {}
search_space: {}
params: {tau: 4.328, ensemble: true, decision: argmax, min_leaf: 3, feature_share: 0.6609, leaves: 3,
  shrinkage: 1.0, leaf_penalty: 0.4, row_share: 0.9764, random_cuts: false, native_categories: false,
  epochs: 100, encoding: standard}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
subsample: false
objective: gmean
