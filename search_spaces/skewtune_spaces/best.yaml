# What `methods: best` stands for. Each member is tuned by its calibrated log loss, which is far
# less noisy than G-mean, and gets its operating point afterwards.
- name: linear
  patience: 4
  params: {decision: calibrated, tau: 0, encoding: {choices: [standard, bins, cuts]}}
- name: lightgbm
  patience: 8
  params: {decision: calibrated, tau: 0, random_cuts: false}
- name: extra_lightgbm
  method: lightgbm
  patience: 8
  params: {decision: calibrated, tau: 0, random_cuts: true}
- name: balanced_forest
  patience: 4
  warm_start: true
  params: {decision: calibrated, trees: 50, pruner: halving}
- name: cost_sensitive
  patience: 8
  warm_start: true
  params:
    decision: calibrated
    tau: {low: 0.3, high: 10, log: true}
    loss: cross_entropy
    pruner: halving
    weight_decay: {low: 1e-5, high: 3e-2, log: true}
- blend
