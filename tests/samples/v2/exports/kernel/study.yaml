# One config, with nothing left to search.
version: 1
name: patients-kernel
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: kernel
  method: logit_adjusted
  params: {}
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
  encoding: kernel
  ensemble: true
  decision: argmax
  adjustment: 1.237
  loss: cross_entropy
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
