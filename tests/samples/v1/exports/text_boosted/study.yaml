# One config, with nothing left to search.
version: 1
name: tickets-boosted_trees
datasets:
- name: tickets
  types: {message: text}
  path: /data/tickets.csv
  target: queue
methods:
- {name: boosted_trees, method: boosted_trees}
search_space: {}
params: {epochs: 4, encoding: standard, ensemble: true, decision: argmax, trees: 4, min_leaf: 2, 
    feature_share: 0.7663, leaves: 4, shrinkage: 0.1296}
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
