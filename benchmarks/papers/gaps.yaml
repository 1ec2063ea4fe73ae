# The cost-sensitive columns of `sadouk_losses` with one suspect changed at a time, on its first
# validation split. No test row is set aside, or looked at.
search_space: sadouk
trials: 1
evaluation: {test: none, inner_folds: 1}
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
  - {name: minmax cross_entropy, method: cost_sensitive, params: {loss: cross_entropy, loss_scale: 1, encoding: minmax}}
  - {name: minmax hinge, method: cost_sensitive, params: {loss: hinge, loss_scale: 1, encoding: minmax}}
  - {name: minmax hinge2, method: cost_sensitive, params: {loss: hinge2, loss_scale: 0.5, encoding: minmax}}
  - {name: minmax hinge3, method: cost_sensitive, params: {loss: hinge3, loss_scale: 0.3333, encoding: minmax}}
  - {name: minmax l2_sigmoid, method: cost_sensitive, params: {loss: l2_sigmoid, loss_scale: 0.5, encoding: minmax}}
  - {name: minmax l2, method: cost_sensitive, params: {loss: l2, loss_scale: 0.5, encoding: minmax}}
  - {name: standard cross_entropy, method: cost_sensitive, params: {loss: cross_entropy, loss_scale: 1, encoding: standard}}
  - {name: standard hinge, method: cost_sensitive, params: {loss: hinge, loss_scale: 1, encoding: standard}}
  - {name: standard hinge2, method: cost_sensitive, params: {loss: hinge2, loss_scale: 0.5, encoding: standard}}
  - {name: standard hinge3, method: cost_sensitive, params: {loss: hinge3, loss_scale: 0.3333, encoding: standard}}
  - {name: standard l2_sigmoid, method: cost_sensitive, params: {loss: l2_sigmoid, loss_scale: 0.5, encoding: standard}}
  - {name: standard l2, method: cost_sensitive, params: {loss: l2, loss_scale: 0.5, encoding: standard}}
  - {name: he cross_entropy, method: cost_sensitive, params: {loss: cross_entropy, loss_scale: 1, init: he}}
  - {name: he hinge, method: cost_sensitive, params: {loss: hinge, loss_scale: 1, init: he}}
  - {name: he hinge2, method: cost_sensitive, params: {loss: hinge2, loss_scale: 0.5, init: he}}
  - {name: he hinge3, method: cost_sensitive, params: {loss: hinge3, loss_scale: 0.3333, init: he}}
  - {name: he l2_sigmoid, method: cost_sensitive, params: {loss: l2_sigmoid, loss_scale: 0.5, init: he}}
  - {name: he l2, method: cost_sensitive, params: {loss: l2, loss_scale: 0.5, init: he}}
  - {name: true_gradient hinge2, method: cost_sensitive, params: {loss: hinge2, loss_scale: 1}}
  - {name: true_gradient hinge3, method: cost_sensitive, params: {loss: hinge3, loss_scale: 1}}
  - {name: true_gradient l2_sigmoid, method: cost_sensitive, params: {loss: l2_sigmoid, loss_scale: 1}}
  - {name: true_gradient l2, method: cost_sensitive, params: {loss: l2, loss_scale: 1}}
  - {name: tau50 cross_entropy, method: cost_sensitive, params: {loss: cross_entropy, loss_scale: 1, tau: 50}}
