name: kinds
datasets:
  - {path: ../../v1/patients.csv, target: outcome}
methods:
  - {name: bins, method: linear, params: {encoding: bins}}
  - {name: cuts, method: cost_sensitive, params: {encoding: cuts, decision: tuned}}
  - {name: kernel, method: logit_adjusted, params: {encoding: kernel}}
  - {name: first_fold, method: smote, params: {encoding: minmax, ensemble: false}}
  - {name: gamo, method: gamo, params: {encoding: pooled}}
  - {name: own_network, method: plain, params: {encoding: minmax, network: "own_sample_code:make_network"}}
  - balanced_forest
  - boosted_trees
  - rusboost
  - easy_ensemble
params: {epochs: 4, hidden: [4], lr: 0.05, trees: 4, min_leaf: 3, leaves: 4, depth: 2}
trials: 1
evaluation: {test: holdout, inner_folds: 2}
