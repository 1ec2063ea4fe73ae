version: 1
params:
  tau: {low: 0.5, high: auto, log: true}
  lr: {low: 3e-4, high: 3e-2, log: true}
  loss:
    choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy, mfe, msfe]
  network: mlp
  hidden: [128, 64]
  optimizer: adam
  batch_size: 64
  epochs: 30
  weight_decay: 1e-4
  schedule: cosine
  encoding:
    choices: [minmax, standard, bins]
  ensemble: true
  decision: argmax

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
  text:
    lr: {low: 3e-4, high: 1e-2, log: true}
    hidden: [64]
    epochs: 10
    encoding: minmax
  image:
    lr: {low: 1e-4, high: 3e-3, log: true}
    network: cnn
    epochs: 10
    encoding: minmax
