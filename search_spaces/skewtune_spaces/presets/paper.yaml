# The procedure of Sadouk et al., with no extras: one network, SGD with
# momentum, inputs scaled to [0, 1]. Only tau, lr and the loss form are searched.
version: 1
subsample: false
params:
  tau: {low: 1, high: 50, log: true}
  lr: {low: 1e-4, high: 1e-1, log: true}
  loss:
    choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy]
  loss_scale: 1
  network: mlp
  hidden: [200, 20]
  init: small_normal
  optimizer: sgd
  batch_size: 10
  epochs: 30
  weight_decay: 5e-4
  schedule: constant
  encoding: minmax
  ensemble: false
  decision: argmax
  precision: float32
  pruner: halving

  neighbours: 5
  gamo_loss:
    choices: [least_squares, cross_entropy]
  adjustment: {low: 0.25, high: 2}

  trees: 100
  min_leaf: {low: 1, high: 20, log: true}
  feature_share: {low: 0.1, high: 1}
  leaves: {low: 4, high: 64, log: true}
  shrinkage: {low: 0.02, high: 0.5, log: true}

kinds:
  image:
    lr: {low: 1e-5, high: 1e-2, log: true}
    network: cnn
    batch_size: 30

builtins:
  ionosphere: {hidden: [500, 50], batch_size: 5, epochs: 20}
  pid: {hidden: [200, 20], batch_size: 5, epochs: 30}
  wdbc: {hidden: [500, 50], batch_size: 5, epochs: 30}
  spectf: {hidden: [650, 65], batch_size: 5, epochs: 30}
  yeast8: {hidden: [200, 100], batch_size: 10, epochs: 100}
  car: {hidden: [150, 75], batch_size: 10, epochs: 70}
  satimage: {hidden: [600, 100], batch_size: 50, epochs: 55}
  thyroid: {hidden: [350, 70], batch_size: 50, epochs: 65}
