# One config, with nothing left to search.
version: 1
name: claims-cost_sensitive
datasets:
- name: claims
  missing: ['-999']
  path: /data/claims.csv
  target: fraud
  drop: [claim]
  group: garage
methods:
- {name: cost_sensitive, method: cost_sensitive}
search_space: {}
params:
  tau: 2.455
  lr: 0.004534
  loss: hinge
  network: mlp
  hidden: [4]
  optimizer: adam
  batch_size: 32
  epochs: 3
  weight_decay: 0.0005
  schedule: cosine
  encoding: kernel
  ensemble: true
  decision: argmax
trials: 1
objective: balanced_accuracy
evaluation: {test: nested, folds: 2, inner_folds: 2, repeats: 1}
seed: 0
