# One config, with nothing left to search.
version: 1
name: patients-first_fold
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: first_fold
  method: smote
  params: {}
search_space: {}
params:
  lr: 0.05
  loss: hinge
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: minmax
  ensemble: false
  decision: argmax
  neighbours: 10
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
