# The study of the made-up patients.csv, all but its data. See tests/release/test_first_sample.py.
name: sample
methods: [cost_sensitive, balanced_forest]
search_space: {}
params:
  tau: {low: 0, high: 5}
  lr: 0.03
  loss: {choices: [l2, hinge2]}
  hidden: [6]
  encoding: bins
  decision: tuned
  epochs: 4
  trees: 2
  min_leaf: {low: 1, high: 3}
trials: 2
evaluation: {test: holdout, inner_folds: 2}
