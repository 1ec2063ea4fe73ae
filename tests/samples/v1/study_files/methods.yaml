name: methods
datasets:
  - {path: ../patients.csv, target: outcome}
methods: [cost_sensitive, plain, st1, mfe, msfe, oversample, undersample, smote, borderline_smote,
  adasyn, gamo, logit_adjusted, balanced_forest,
  {method: boosted_trees, params: {min_leaf: {choices: [2, 5]}}}]
params:
  epochs: 6
  hidden: [8]
  batch_size: 16
  trees: 4
  lr: {low: 0.003, high: 0.05, log: true}
  # Choices, since TPE's proposals from a range of integers differ between processors.
  neighbours: {choices: [2, 3, 5]}
  leaves: {choices: [4, 8, 16]}
trials: 12
evaluation: {test: holdout, inner_folds: 2}
