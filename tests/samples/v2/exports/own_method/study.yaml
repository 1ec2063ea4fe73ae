# One config, with nothing left to search.
# The modules that it names must be installed, or lie beside this.
version: 1
name: claims-power_weighted
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, shop, note, filed, born]
methods:
- name: power_weighted
  method: own_sample_code:METHOD
  params:
    lr: 0.05
    loss: hinge
    network: mlp
    hidden: [4]
    optimizer: adam
    batch_size: 32
    epochs: 4
    weight_decay: 0.0005
    schedule: cosine
    encoding: standard
    ensemble: true
    decision: tuned
    power: 0.9988
    precision: mixed
    pruner: asha
search_space: {}
params: {}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: own_sample_code:profit
