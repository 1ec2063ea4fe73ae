name: groups
datasets:
  - {path: ../data/claims.csv, target: fraud, group: shop, rare_share: 0.3, drop: [day, note, filed, born]}
methods: [focal, boosted_trees]
objective: {recall_at_specificity: 0.7}
confidence: 0.8
params: {epochs: 4, hidden: [4], lr: 0.05, encoding: minmax, trees: 4, leaves: 4, min_leaf: 4}
subsample: 100
trials: 2
evaluation: {test: holdout, inner_folds: 3}
