name: networks
datasets:
  - {path: ../patients.csv, target: outcome}
methods:
  - {name: cuts, method: cost_sensitive, params: {encoding: cuts}}
  - {name: kernel, method: logit_adjusted, params: {encoding: kernel}}
  - {name: pooled, method: gamo, params: {encoding: pooled}}
  - {name: own, method: plain, params: {encoding: minmax, network: "sample_network:make_network"}}
params: {epochs: 4, hidden: [4], lr: 0.05}
trials: 1
evaluation: {test: holdout, inner_folds: 1}
