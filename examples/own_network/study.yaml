# In this folder:
#   skewtune run study.yaml
#   skewtune export studies/own_network --to exports --trust-code
name: own_network
datasets:
  - builtin: wdbc
methods: [cost_sensitive]
params:
  network: my_module:make_network   # my_module.py lies beside this file
  epochs: 5
trials: 4
evaluation: {test: holdout}
