name: limit
datasets:
  - {path: ../../v1/patients.csv, target: outcome}
methods: [cost_sensitive, plain]
params: {epochs: 3, hidden: [4], encoding: standard}
trials: 8
evaluation: {test: holdout, inner_folds: 1}
