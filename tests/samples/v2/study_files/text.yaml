name: text
datasets:
  - {path: ../../v1/tickets.csv, target: queue}
methods: [cost_sensitive, linear]
params: {epochs: 4, hidden: [4], lr: 0.1}
trials: 2
evaluation: {test: nested, folds: 2, inner_folds: 2}
