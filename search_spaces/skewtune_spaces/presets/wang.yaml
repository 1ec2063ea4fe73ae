# The networks of Wang et al. Their paper gives the layers alone.
# The rest is our choice, and lr is searched.
version: 1
subsample: false
params:
  lr: {low: 1e-5, high: 1e-2, log: true}
  loss: l2_sigmoid
  loss_scale: 0.5 # which makes it their MSE
  network: mlp
  hidden: [1000, 100, 10]
  init: he
  optimizer: adam
  batch_size: 32
  epochs: 30
  weight_decay: 0
  schedule: constant
  encoding: standard
  ensemble: false
  decision: argmax
  precision: float32
  pruner: halving

builtins:
  household: {hidden: [1000, 300, 100]}
  doc1: &deep {hidden: [3000, 1000, 300, 100, 30, 10]}
  doc2: *deep
  doc3: *deep
  doc4: &wide {hidden: [3000, 1500, 800, 400, 200, 50]}
  doc5: *wide
