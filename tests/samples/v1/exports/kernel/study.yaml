# One config, with nothing left to search.
version: 1
name: patients-kernel
datasets:
- {name: patients, path: /data/patients.csv, target: outcome}
methods:
- {name: kernel, method: logit_adjusted}
search_space: {}
params:
  lr: 0.05
  loss: cross_entropy
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: kernel
  ensemble: true
  decision: argmax
  adjustment: 1.237
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
