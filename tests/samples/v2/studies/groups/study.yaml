version: 1
name: groups
datasets:
- path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, note, filed, born]
  group: shop
  rare_share: 0.3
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
    encoding: minmax
    ensemble: true
    decision: argmax
    adjustment: {low: 0.25, high: 2.0, log: false}
    neighbours: {low: 2, high: 10, log: false}
    gamo_loss:
      choices: [least_squares, cross_entropy]
    trees: 4
    min_leaf: 4
    feature_share: {low: 0.1, high: 1.0, log: false}
    leaves: 4
    shrinkage: {low: 0.02, high: 0.5, log: true}
methods:
- name: focal
  method: focal
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: boosted_trees
  method: boosted_trees
  params: {}
  warm_start: false
search_space: {}
trials: 2
objective: recall_at_specificity=0.7
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 3, repeats: 1}
seed: 0
sampler: tpe
confidence: 0.8
subsample: 100
tracking_uri: null
