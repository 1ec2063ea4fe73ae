version: 1
name: best
datasets:
- path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, shop, note, filed, born]
  positive: null
  params:
    tau: {low: auto, high: auto, log: true}
    lr: 0.05
    loss:
      choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: auto
    epochs: 4
    weight_decay: 0.0005
    schedule: cosine
    encoding:
      choices: [cuts, kernel]
    ensemble: true
    decision: argmax
    adjustment: {low: 0.25, high: 2.0, log: false}
    neighbours: {low: 2, high: 10, log: false}
    gamo_loss:
      choices: [least_squares, cross_entropy]
    trees: 100
    min_leaf: {low: 6, high: 12, log: false}
    feature_share: {low: 0.1, high: 1.0, log: false}
    leaves: 3
    shrinkage: 1.0
methods:
- name: linear
  method: linear
  params:
    encoding:
      choices: [standard, bins, cuts]
    tau: 0.0
    decision: calibrated
  patience: 4
  warm_start: true
- name: lightgbm
  method: lightgbm
  params:
    feature_share: {low: 0.2, high: 1.0, log: false}
    tau: 0.0
    decision: calibrated
    random_cuts: false
  patience: 8
  warm_start: true
- name: extra_lightgbm
  method: lightgbm
  params:
    feature_share: {low: 0.2, high: 1.0, log: false}
    tau: 0.0
    decision: calibrated
    random_cuts: true
  patience: 8
  warm_start: true
- name: balanced_forest
  method: balanced_forest
  params: {decision: calibrated, pruner: halving, trees: 50}
  patience: 4
  warm_start: true
- name: cost_sensitive
  method: cost_sensitive
  params:
    tau: {low: 0.3, high: 10.0, log: true}
    loss: cross_entropy
    weight_decay: {low: 1e-05, high: 0.03, log: true}
    decision: calibrated
    pruner: halving
    precision: mixed
  patience: 8
  warm_start: true
- name: blend
  method: blend
  params: {}
  warm_start: false
search_space: {}
trials: 2
objective: gmean
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
