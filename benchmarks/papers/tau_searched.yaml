# Does searching beat a fixed tau of 2? `fixed` spends its trials on other first weights.
search_space: sadouk
trials: 16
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
  - {name: fixed, method: cost_sensitive}
  - name: fixed_tau
    method: cost_sensitive
    params: &lr_and_loss
      lr: {low: 1e-4, high: 1e-1, log: true}
      loss: {choices: [l2, l2_sigmoid, hinge, hinge2, hinge3, cross_entropy]}
  - name: searched
    method: cost_sensitive
    params:
      <<: *lr_and_loss
      tau: {low: 1, high: 50, log: true}
