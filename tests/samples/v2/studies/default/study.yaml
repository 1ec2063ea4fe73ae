version: 1
name: default
datasets:
- path: /data/v2/data/grades.csv
  target: grade
  params:
    tau: {low: auto, high: auto, log: true}
    lr: {low: 0.0005, high: 0.02, log: true}
    loss:
      choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
    network: mlp
    hidden: [6]
    optimizer: adam
    batch_size: auto
    epochs: 4
    weight_decay: 0.0005
    schedule: cosine
    encoding:
      choices: [cuts, standard]
    ensemble: true
    decision: argmax
    adjustment: {low: 0.25, high: 2.0, log: false}
    neighbours: {low: 2, high: 10, log: false}
    gamo_loss:
      choices: [least_squares, cross_entropy]
    trees: 4
    min_leaf: {low: 3, high: 9, log: false}
    feature_share: {low: 0.1, high: 1.0, log: false}
    leaves: {low: 4, high: 64, log: true}
    shrinkage: {low: 0.02, high: 0.5, log: true}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {decision: tuned, precision: mixed, pruner: asha}
  warm_start: false
- name: plain
  method: plain
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: oversample
  method: oversample
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: smote
  method: smote
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: gamo
  method: gamo
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: balanced_forest
  method: balanced_forest
  params: {pruner: asha}
  warm_start: false
search_space: {}
trials: 8
objective: gmean
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
