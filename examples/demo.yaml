# What `make demo` runs. Both data sets come with scikit-learn.
version: 1
datasets:
  - {builtin: wdbc, rare_share: 0.1}
  - builtin: digits_rare
methods: [cost_sensitive, plain, smote, gamo]
trials: 8
params: {epochs: 15}
evaluation: {inner_folds: 2}
