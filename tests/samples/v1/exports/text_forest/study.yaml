# One config, with nothing left to search.
version: 1
name: tickets-balanced_forest
datasets:
- name: tickets
  types: {message: text}
  path: /data/tickets.csv
  target: queue
methods:
- {name: balanced_forest, method: balanced_forest}
search_space: {}
params: {epochs: 4, encoding: standard, ensemble: true, decision: argmax, trees: 4, min_leaf: 2, 
    feature_share: 0.3245}
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
