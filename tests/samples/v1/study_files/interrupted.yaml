name: interrupted
datasets:
  - {path: ../patients.csv, target: outcome}
methods:
  - cost_sensitive
  - {name: few_neighbours, method: smote, params: {neighbours: 2, encoding: minmax}}
  - balanced_forest
params: {epochs: 3, hidden: [4], trees: 4, encoding: standard}
trials: 12
evaluation: {test: holdout, inner_folds: 2}
seed: 3
