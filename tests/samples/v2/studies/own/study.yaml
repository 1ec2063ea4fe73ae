version: 1
name: own
datasets:
- path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, shop, note, filed, born]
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
    encoding: standard
    ensemble: true
    decision: tuned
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
- name: power_weighted
  method: own_sample_code:METHOD
  params: {precision: mixed, pruner: asha}
  warm_start: false
- name: poly
  method: cost_sensitive
  params:
    loss: own_sample_code:poly
    loss__epsilon: {low: 0, high: 2, log: false}
    precision: mixed
    pruner: asha
  warm_start: false
- name: logistic
  method: estimator
  params:
    estimator: own_sample_code:make_logistic
    clf__C: {low: 0.01, high: 100, log: true}
  warm_start: false
search_space: {}
trials: 2
objective: own_sample_code:profit
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
sampler: own_sample_code:make_sampler
confidence: null
subsample: auto
tracking_uri: null
