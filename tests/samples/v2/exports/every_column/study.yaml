# One config, with nothing left to search.
version: 1
name: claims-linear
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [day]
methods:
- name: linear
  method: linear
  params: {}
search_space: {}
params: {tau: 1.852, penalty: 1.0, encoding: standard, ensemble: true, decision: argmax}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
