# One config, with nothing left to search.
version: 1
name: tickets-mfe
datasets:
- name: tickets
  types: {message: text}
  path: /data/v1/tickets.csv
  target: queue
methods:
- name: mfe
  method: mfe
  params: {}
search_space: {}
params:
  lr: 0.1
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0001
  schedule: cosine
  encoding: minmax
  ensemble: true
  decision: argmax
  loss: mfe
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
subsample: false
objective: gmean
