# One config, with nothing left to search.
version: 1
name: notes-cost_sensitive
datasets:
- {name: notes, encoder: tiny/sentences, path: /data/notes.csv, target: y}
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
search_space: {}
params:
  tau: 2.333
  lr: 0.00271
  loss: cross_entropy
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 3
  weight_decay: 0.003154
  schedule: cosine
  encoding: standard
  ensemble: true
  decision: argmax
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: gmean
