# One config, with nothing left to search.
version: 1
name: stripes-cost_sensitive
datasets:
- {name: stripes, path: /data/stripes.npz}
methods:
- {name: cost_sensitive, method: cost_sensitive}
search_space: {}
params:
  tau: 2.748
  lr: 0.003
  loss: cross_entropy
  network: cnn
  hidden: [96, 48]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0001
  schedule: cosine
  encoding: minmax
  ensemble: true
  decision: argmax
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
