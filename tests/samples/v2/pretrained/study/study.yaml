version: 1
name: embedded
datasets:
- encoder: tiny/sentences
  path: /data/notes.csv
  target: y
  name: notes
  params:
    tau: {low: auto, high: auto, log: true}
    lr: {low: 0.0005, high: 0.01, log: true}
    loss: cross_entropy
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: auto
    epochs: 3
    weight_decay: {low: 0.001, high: 0.1, log: true}
    schedule: cosine
    encoding: standard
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
- encoder: tiny/pooled
  path: /data/notes.csv
  target: y
  name: pooled
  params:
    tau: {low: auto, high: auto, log: true}
    lr: {low: 0.0005, high: 0.01, log: true}
    loss: cross_entropy
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: auto
    epochs: 3
    weight_decay: {low: 0.001, high: 0.1, log: true}
    schedule: cosine
    encoding: standard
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
- encoder: tiny/images
  path: /data/photos
  name: photos
  params:
    tau: {low: auto, high: auto, log: true}
    lr: {low: 0.0005, high: 0.01, log: true}
    loss: cross_entropy
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: auto
    epochs: 3
    weight_decay: {low: 0.001, high: 0.1, log: true}
    schedule: cosine
    encoding: standard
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
  params: {}
  warm_start: false
search_space: {}
trials: 1
objective: gmean
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
