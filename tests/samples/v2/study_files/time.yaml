name: time
datasets:
  - {path: ../data/claims.csv, target: fraud, positive: "yes", time: day, gap: 2d, drop: [shop, note]}
methods: [cost_sensitive, linear]
objective: {cost: {miss: 5, false_alarm: 1}}
params: {epochs: 4, hidden: [4], lr: 0.05, encoding: standard}
subsample: 100
trials: 2
evaluation: {test: holdout, inner_folds: 2}
