name: hindi
datasets:
  - {path: ../hindi.csv, target: queue, types: {message: text}}
methods: [cost_sensitive]
params: {epochs: 4, hidden: [4], lr: 0.1}
trials: 1
evaluation: {test: none, inner_folds: 1}
