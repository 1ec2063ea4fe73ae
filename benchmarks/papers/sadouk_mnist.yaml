# Sadouk et al.: the image rows of both tables, which share their two `l2` columns.
search_space: sadouk
params: {epochs: 30, lr: 2e-3} # the budget: fewer and longer steps than the paper's
trials: 1
evaluation: {test: nested, inner_folds: 1}
datasets:
  - builtin: mnist10
  - builtin: mnist30
  - builtin: mnist40
  - builtin: mnist50
methods:
  - {name: plain cross_entropy, method: plain, params: &cross_entropy {loss: cross_entropy, loss_scale: 1}}
  - {name: cost_sensitive cross_entropy, method: cost_sensitive, params: *cross_entropy}
  - {name: plain hinge, method: plain, params: &hinge {loss: hinge, loss_scale: 1}}
  - {name: cost_sensitive hinge, method: cost_sensitive, params: *hinge}
  - {name: plain hinge2, method: plain, params: &hinge2 {loss: hinge2, loss_scale: 0.5}}
  - {name: cost_sensitive hinge2, method: cost_sensitive, params: *hinge2}
  - {name: plain hinge3, method: plain, params: &hinge3 {loss: hinge3, loss_scale: 0.3333}}
  - {name: cost_sensitive hinge3, method: cost_sensitive, params: *hinge3}
  - {name: plain l2_sigmoid, method: plain, params: &l2_sigmoid {loss: l2_sigmoid, loss_scale: 0.5}}
  - {name: cost_sensitive l2_sigmoid, method: cost_sensitive, params: *l2_sigmoid}
  - {name: plain l2, method: plain, params: &l2 {loss: l2, loss_scale: 0.5}}
  - {name: cost_sensitive l2, method: cost_sensitive, params: *l2}
  - {name: smote l2, method: smote}
  - {name: borderline_smote l2, method: borderline_smote}
  - {name: adasyn l2, method: adasyn}
  - {name: oversample l2, method: oversample}
  - {name: undersample l2, method: undersample}
  - {name: st1 l2, method: st1}
  - {name: gamo l2, method: gamo, params: {lr: 2e-4}} # Adam, at its own paper's rate
