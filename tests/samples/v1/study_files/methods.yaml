name: methods
datasets:
  - {path: ../patients.csv, target: outcome}
methods: [cost_sensitive, plain, st1, mfe, msfe, oversample, undersample, smote, borderline_smote,
  adasyn, gamo, logit_adjusted, balanced_forest, boosted_trees]
params: {epochs: 6, hidden: [8], batch_size: 16, trees: 4, lr: {low: 0.003, high: 0.05, log: true}}
trials: 12
evaluation: {test: holdout, inner_folds: 2}
