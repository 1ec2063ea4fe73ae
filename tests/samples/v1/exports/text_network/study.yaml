# One config, with nothing left to search.
version: 1
name: tickets-cost_sensitive
datasets:
- name: tickets
  types: {message: text}
  path: /data/tickets.csv
  target: queue
methods:
- {name: cost_sensitive, method: cost_sensitive}
search_space: {}
params:
  tau: 4.25
  lr: 0.1
  loss: hinge3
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
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 1, repeats: 1}
seed: 0
