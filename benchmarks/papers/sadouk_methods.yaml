# Sadouk et al.: nine methods, on the tables.
search_space: sadouk_adam
trials: 1
evaluation: {test: nested, inner_folds: 1, repeats: 3}
datasets:
  - builtin: pid
  - builtin: wdbc
  - builtin: yeast8
  - builtin: car
  - builtin: satimage
  - builtin: thyroid
methods:
  - {name: plain l2, method: plain}
  - {name: smote l2, method: smote}
  - {name: borderline_smote l2, method: borderline_smote}
  - {name: adasyn l2, method: adasyn}
  - {name: oversample l2, method: oversample}
  - {name: undersample l2, method: undersample}
  - {name: cost_sensitive l2, method: cost_sensitive}
  - {name: st1 l2, method: st1}
  - {name: gamo l2, method: gamo}
