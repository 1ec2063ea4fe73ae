name: columns
datasets:
  - {path: ../data/claims.csv, target: fraud, drop: [day]}
methods:
  - {name: linear, method: linear, params: {encoding: standard, penalty: 1}}
  - {name: lightgbm, method: lightgbm, params: {native_categories: true, random_cuts: false}}
params: {leaves: 4, shrinkage: 0.7, min_leaf: 5, feature_share: 1, row_share: 1}
trials: 1
evaluation: {test: holdout, inner_folds: 2}
