# One config, with nothing left to search.
# The data was in memory. Save it beside this as data.parquet.
version: 1
name: patients-cost_sensitive
datasets:
- {name: patients, target: outcome, path: data.parquet}
methods:
- {name: cost_sensitive, method: cost_sensitive}
search_space: {}
params:
  tau: 0.1612
  lr: 0.03
  loss: l2
  hidden: [6]
  epochs: 4
  encoding: bins
  decision: tuned
trials: 1
objective: gmean
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
