name: best
datasets:
  - {path: ../data/claims.csv, target: fraud, drop: [day, shop, note, filed, born]}
methods: best
params: {epochs: 4, hidden: [4], lr: 0.05, leaves: 3, shrinkage: 1, min_leaf: {low: 6, high: 12}}
trials: 2
evaluation: {test: holdout, inner_folds: 2}
