version: 1
name: text
datasets:
- path: /data/v1/tickets.csv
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
    adjustment: {low: 0.25, high: 2.0, log: false}
    neighbours: {low: 2, high: 10, log: false}
    gamo_loss:
      choices: [least_squares, cross_entropy]
    trees: 100
    min_leaf: {low: 1, high: 20, log: true}
    feature_share: {low: 0.1, high: 1.0, log: false}
    leaves: {low: 4, high: 64, log: true}
    shrinkage: {low: 0.02, high: 0.5, log: true}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {encoding: scores}
  warm_start: false
- name: linear
  method: linear
  params:
    encoding:
      choices: [standard, bins, cuts, kernel]
  warm_start: true
search_space: {}
trials: 2
objective: gmean
pruning: true
wave: 2
evaluation: {test: nested, folds: 2, inner_folds: 2, repeats: 1}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
