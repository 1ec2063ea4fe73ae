# One config, with nothing left to search.
version: 1
name: patients-boosted_trees
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: boosted_trees
  method: boosted_trees
  params: {}
search_space: {}
params: {ensemble: true, decision: argmax, trees: 4, min_leaf: 3, feature_share: 0.6077, leaves: 4, 
    shrinkage: 0.04464, epochs: 4, encoding: standard}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
