# The methods of `sadouk_methods`, each with equal trials in skewtune's default search space.
trials: 16
evaluation: {test: nested, inner_folds: 1}
methods:
  [plain, smote, borderline_smote, adasyn, oversample, undersample, cost_sensitive, st1, gamo]
datasets:
  - builtin: pid
  - builtin: wdbc
  - builtin: yeast8
  - builtin: car
  - builtin: satimage
  - builtin: thyroid
