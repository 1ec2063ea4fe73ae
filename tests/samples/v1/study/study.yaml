version: 1
name: sample
datasets:
- target: 4
  name: patients
  params:
    tau: {low: 0.0, high: 5.0, log: false}
    lr: 0.03
    loss:
      choices: [l2, hinge2]
    hidden: [6]
    epochs: 4
    encoding: bins
    decision: tuned
    trees: 2
    min_leaf: {low: 1, high: 3, log: false}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
- name: balanced_forest
  method: balanced_forest
  params: {encoding: standard}
search_space: {}
trials: 2
objective: gmean
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
tracking_uri: null
