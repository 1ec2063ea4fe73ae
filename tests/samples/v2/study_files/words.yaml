name: words
datasets:
  - {path: ../../v1/tickets.csv, target: queue}
methods: [cost_sensitive, lightgbm]
params: {epochs: 4, hidden: [4], lr: 0.1, encoding: standard, leaves: 3, shrinkage: 1, min_leaf: 3}
trials: 1
evaluation: {test: holdout, inner_folds: 1}
