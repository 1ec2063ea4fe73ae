# One config, with nothing left to search.
version: 1
name: claims-lightgbm
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [day]
methods:
- name: lightgbm
  method: lightgbm
  params: {}
search_space: {}
params: {tau: 1.852, ensemble: true, decision: argmax, min_leaf: 5, feature_share: 1.0, leaves: 4, 
    shrinkage: 0.7, leaf_penalty: 0.4, row_share: 1.0, random_cuts: false, native_categories: true, 
    epochs: 100, encoding: standard}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
