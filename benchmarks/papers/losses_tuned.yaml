# `sadouk_losses` with lr tuned for each column: were the costs only a longer step?
search_space: sadouk
params: {lr: {choices: [3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1]}}
trials: 8
pruning: false
evaluation: {test: nested, inner_folds: 1}
datasets:
  - builtin: ionosphere
  - builtin: pid
  - builtin: wdbc
  - builtin: spectf
  - builtin: yeast8
  - builtin: car
  - builtin: satimage
  - builtin: thyroid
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
