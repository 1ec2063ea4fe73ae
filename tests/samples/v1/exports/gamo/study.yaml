# One config, with nothing left to search.
version: 1
name: patients-pooled
datasets:
- {name: patients, path: /data/patients.csv, target: outcome}
methods:
- {name: pooled, method: gamo}
search_space: {}
params:
  lr: 0.05
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: pooled
  ensemble: true
  decision: argmax
  gamo_loss: least_squares
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
