# One config, with nothing left to search.
version: 1
name: patients-bins
datasets:
- {name: patients, path: /data/v1/patients.csv, target: outcome}
methods:
- name: bins
  method: linear
  params: {}
search_space: {}
params: {tau: 3.723, penalty: 4.07, encoding: bins, ensemble: true, decision: argmax}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: 'cost={"<=severe": {"mild": 2.0, "well": 3.0}, "mild": {"<=severe": 5.0, "well": 7.0}, "well":
  {"<=severe": 9.0, "mild": 10.0}}'
