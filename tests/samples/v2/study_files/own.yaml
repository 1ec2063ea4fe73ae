name: own
datasets:
  - {path: ../data/claims.csv, target: fraud, drop: [day, shop, note, filed, born]}
methods:
  - method: own_sample_code:METHOD
  - name: poly
    method: cost_sensitive
    params: {loss: "own_sample_code:poly", loss__epsilon: {low: 0, high: 2}}
  - name: logistic
    estimator: own_sample_code:make_logistic
    params: {clf__C: {low: 0.01, high: 100, log: true}}
objective: own_sample_code:profit
sampler: own_sample_code:make_sampler
params: {epochs: 4, hidden: [4], lr: 0.05, encoding: standard, decision: tuned}
trials: 2
evaluation: {test: holdout, inner_folds: 2}
