# One config, with nothing left to search.
version: 1
name: patients-rusboost
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: rusboost
  method: rusboost
  params: {}
search_space: {}
params: {ensemble: true, decision: argmax, trees: 4, shrinkage: 0.1229, depth: 2}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
