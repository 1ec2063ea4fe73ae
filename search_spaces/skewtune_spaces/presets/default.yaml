# Scores well with no tuning of its own. It may improve between releases.
version: 1
params:
  tau: {low: auto, high: auto, log: true}
  lr: {low: 5e-4, high: 2e-2, log: true}
  loss:
    choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
  network: mlp
  hidden: [96, 48]
  optimizer: adam
  batch_size: auto
  epochs: 30
  weight_decay: 5e-4
  schedule: cosine
  encoding:
    choices: [cuts, kernel]
  ensemble: true
  decision: auto

  neighbours: {low: 2, high: 10}
  gamo_loss:
    choices: [least_squares, cross_entropy]
  adjustment: {low: 0.25, high: 2}

  trees: 100
  min_leaf: {low: 1, high: 20, log: true}
  feature_share: {low: 0.1, high: 1}
  leaves: {low: 4, high: 64, log: true}
  shrinkage: {low: 0.02, high: 0.5, log: true}

kinds:
  table:
    precision: mixed
    pruner: asha
  text:
    lr: {low: 3e-4, high: 1e-2, log: true}
    hidden: [64]
    weight_decay: 1e-4
    epochs: auto
    encoding: scores # few rare rows overfit a network on words, but not on a linear model's scores
  image: # and see deep.yaml
    lr: {low: 1e-4, high: 3e-3, log: true}
    network: cnn
    weight_decay: 1e-4
    epochs: auto
    encoding: minmax
  embedding:
    lr: {low: 5e-4, high: 1e-2, log: true}
    hidden: [32]
    weight_decay: {low: 1e-3, high: 1e-1, log: true}
    encoding: standard

methods:
  # asha pays for networks and for forests alone.
  boosted_trees: {pruner: halving}
  easy_ensemble: {pruner: halving}
  rusboost: {pruner: halving}
  estimator: {pruner: halving}
  linear:
    pruner: halving
    encoding:
      choices: [standard, bins, cuts, kernel]
  lightgbm:
    pruner: halving
    min_leaf: {low: 2, high: 60, log: true}
    feature_share: {low: 0.2, high: 1}
    leaves: {low: 3, high: 128, log: true}
    shrinkage: {low: 0.03, high: 0.2, log: true}
