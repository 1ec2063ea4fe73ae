# One config, with nothing left to search.
# The modules that it names must be installed, or lie beside this.
version: 1
name: patients-own_network
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: own_network
  method: plain
  params: {}
search_space: {}
params:
  lr: 0.05
  loss: hinge2
  network: own_sample_code:make_network
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: minmax
  ensemble: true
  decision: argmax
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
