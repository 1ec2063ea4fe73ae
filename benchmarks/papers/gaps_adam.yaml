# As `gaps`, for the one cost-sensitive row of `sadouk_methods` that falls short.
search_space: sadouk_adam
trials: 1
evaluation: {test: none, inner_folds: 1}
datasets:
  - builtin: satimage
methods:
  - {name: minmax l2, method: cost_sensitive, params: {encoding: minmax}}
  - {name: standard l2, method: cost_sensitive, params: {encoding: standard}}
  - {name: he l2, method: cost_sensitive, params: {init: he}}
  - {name: true_gradient l2, method: cost_sensitive, params: {loss_scale: 1}}
  - {name: tau50 l2, method: cost_sensitive, params: {tau: 50}}
