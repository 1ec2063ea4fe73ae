# The first release's text.yaml, with one more trial and one more method.
name: text
datasets:
  - {path: ../../v1/tickets.csv, target: queue, types: {message: text}}
methods: [cost_sensitive, balanced_forest, boosted_trees, mfe]
params: {epochs: 4, hidden: [4], lr: 0.1, trees: 4, min_leaf: 2, leaves: 4}
trials: 3
evaluation: {test: holdout, inner_folds: 1}
