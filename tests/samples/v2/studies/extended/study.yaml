version: 1
name: text
datasets:
- types: {message: text}
  path: /data/v1/tickets.csv
  target: queue
  params:
    tau: {low: auto, high: auto, log: true}
    lr: 0.1
    loss:
      choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: auto
    epochs: 4
    weight_decay: 0.0001
    schedule: cosine
    encoding: minmax
    ensemble: true
    decision: argmax
    neighbours: {low: 2, high: 10, log: false}
    gamo_loss:
      choices: [least_squares, cross_entropy]
    adjustment: {low: 0.25, high: 2.0, log: false}
    trees: 4
    min_leaf: 2
    feature_share: {low: 0.1, high: 1.0, log: false}
    leaves: 4
    shrinkage: {low: 0.02, high: 0.5, log: true}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
  warm_start: false
- name: balanced_forest
  method: balanced_forest
  params: {}
  warm_start: false
- name: boosted_trees
  method: boosted_trees
  params: {}
  warm_start: false
- name: mfe
  method: mfe
  params: {}
  warm_start: false
search_space: {}
trials: 3
objective: gmean
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
