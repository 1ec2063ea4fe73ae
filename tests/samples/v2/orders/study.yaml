version: 1
name: orders
datasets:
- target: fraud
  positive: yes
  name: orders
  time: day
  params:
    lr: 0.05
    hidden: [4]
    epochs: 5
    trees: 4
    leaves: 3
    shrinkage: 1.0
methods:
- name: cost_sensitive
  method: cost_sensitive
  params: {}
- name: lightgbm
  method: lightgbm
  params: {}
  warm_start: true
- name: balanced_forest
  method: balanced_forest
  params: {}
- name: blend
  method: blend
  params: {}
search_space: {}
trials: 1
objective: recall_at_specificity=0.8
pruning: true
wave: 2
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
sampler: tpe
confidence: 0.8
tracking_uri: null
