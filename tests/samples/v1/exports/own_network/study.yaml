# One config, with nothing left to search.
# The network's module must be installed, or lie beside this.
version: 1
name: patients-own
datasets:
- {name: patients, path: /data/patients.csv, target: outcome}
methods:
- {name: own, method: plain}
search_space: {}
params:
  lr: 0.05
  loss: hinge2
  network: sample_network:make_network
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: minmax
  ensemble: true
  decision: argmax
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
