# One config, with nothing left to search.
version: 1
name: tickets-cost_sensitive
datasets:
- {name: tickets, path: /data/v1/tickets.csv, target: queue}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
search_space: {}
params:
  lr: 0.1
  loss: mfe
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0001
  schedule: cosine
  encoding: standard
  ensemble: true
  decision: argmax
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
subsample: false
objective: gmean
