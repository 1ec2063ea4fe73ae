# One config, with nothing left to search.
version: 1
name: claims-focal
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, note, filed, born]
  group: shop
  rare_share: 0.3
methods:
- name: focal
  method: focal
  params: {}
search_space: {}
params:
  tau: 3.144
  lr: 0.05
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 4
  weight_decay: 0.0005
  schedule: cosine
  encoding: minmax
  ensemble: true
  decision: argmax
  gamma: 3.832
  precision: mixed
  pruner: asha
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 3, repeats: 1}
seed: 0
subsample: 100
objective: recall_at_specificity=0.7
confidence: 0.8
