version: 1
name: claims
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [shop, born]
  planned:
    chosen: {}
    test: holdout
    subsample: false
    methods:
      cost_sensitive:
        tau: {low: 0.6741573033707865, high: 4.044943820224719, log: true}
        lr: {low: 0.0005, high: 0.02, log: true}
        loss:
          choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
        loss_scale: 1.0
        network: mlp
        hidden: [4]
        init: uniform
        optimizer: adam
        batch_size: 32
        epochs: 3
        weight_decay: 0.0005
        schedule: cosine
        warmup: 0
        augment: none
        mixup: 0.0
        costs_from: 0.0
        precision: mixed
        encoding: standard
        ensemble: true
        decision: argmax
        pruner: asha
      lightgbm:
        tau: {low: 0.6741573033707865, high: 4.044943820224719, log: true}
        ensemble: true
        decision: argmax
        pruner: halving
        min_leaf: {low: 2, high: 60, log: true}
        feature_share: {low: 0.2, high: 1.0, log: false}
        leaves: 4
        shrinkage: {low: 0.03, high: 0.2, log: true}
        leaf_penalty: {low: 0.1, high: 50.0, log: true}
        row_share: {low: 0.5, high: 1.0, log: false}
        random_cuts:
          choices: [false, true]
        native_categories:
          choices: [true, false]
        epochs: 100
        encoding: standard
      extra_trees:
        tau: {low: 0.6741573033707865, high: 4.044943820224719, log: true}
        ensemble: true
        decision: argmax
        pruner: asha
        trees: 4
        min_leaf: {low: 1, high: 20, log: true}
        feature_share: {low: 0.1, high: 1.0, log: false}
        encoding: standard
      blend: {decision: calibrated}
      focal gamma=1:
        tau: {low: 0.6741573033707865, high: 4.044943820224719, log: true}
        lr: {low: 0.0005, high: 0.02, log: true}
        network: mlp
        hidden: [4]
        init: uniform
        optimizer: adam
        batch_size: 32
        epochs: 3
        weight_decay: 0.0005
        schedule: cosine
        warmup: 0
        augment: none
        mixup: 0.0
        costs_from: 0.0
        precision: mixed
        encoding: standard
        ensemble: true
        decision: argmax
        pruner: asha
        gamma: 1.0
      focal gamma=2:
        tau: {low: 0.6741573033707865, high: 4.044943820224719, log: true}
        lr: {low: 0.0005, high: 0.02, log: true}
        network: mlp
        hidden: [4]
        init: uniform
        optimizer: adam
        batch_size: 32
        epochs: 3
        weight_decay: 0.0005
        schedule: cosine
        warmup: 0
        augment: none
        mixup: 0.0
        costs_from: 0.0
        precision: mixed
        encoding: standard
        ensemble: true
        decision: argmax
        pruner: asha
        gamma: 2.0
  params:
    hidden: [4]
    epochs: 3
    encoding: standard
    trees: 4
    leaves: 4
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
  warm_start: false
- name: lightgbm
  method: lightgbm
  params: {}
  warm_start: true
- name: extra_trees
  method: extra_trees
  params: {}
  warm_start: false
- name: blend
  method: blend
  params: {}
  warm_start: false
- name: focal gamma=1
  method: focal
  params: {gamma: 1.0}
  warm_start: false
  swept:
    of: focal
    values: {gamma: 1.0}
- name: focal gamma=2
  method: focal
  params: {gamma: 2.0}
  warm_start: false
  swept:
    of: focal
    values: {gamma: 2.0}
reference: lightgbm
search_space: {extends: default}
trials: 1
objective: cost=5:1
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1, refit: false}
seed: 0
sampler: tpe
confidence: null
subsample: auto
tracking_uri: null
