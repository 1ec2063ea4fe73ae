# One config, with nothing left to search.
# The modules that it names must be installed, or lie beside this.
version: 1
name: claims-logistic
datasets:
- name: claims
  path: /data/v2/data/claims.csv
  target: fraud
  drop: [day, shop, note, filed, born]
methods:
- name: logistic
  method: estimator
  params: {estimator: own_sample_code:make_logistic, ensemble: true, decision: tuned, clf__C: 
      0.09949}
search_space: {}
params: {}
trials: 1
evaluation: {test: holdout, folds: 3, inner_folds: 2, repeats: 1}
seed: 0
subsample: false
objective: own_sample_code:profit
