# One config, with nothing left to search.
version: 1
name: claims-cost_sensitive
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  positive: yes
  drop: [shop, note]
  time: day
  gap: 2d
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
search_space: {}
params:
  tau: 1.195
  lr: 0.05
  loss: cross_entropy
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: standard
  ensemble: true
  decision: argmax
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: 100
objective: cost=5:1
