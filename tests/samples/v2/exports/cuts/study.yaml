# One config, with nothing left to search.
version: 1
name: patients-cuts
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: cuts
  method: cost_sensitive
  params: {}
search_space: {}
params:
  lr: 0.05
  loss: mfe
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: cuts
  ensemble: true
  decision: tuned
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
