name: images
datasets:
  - {path: ../../v1/stripes.npz}
methods: [cost_sensitive]
params: {epochs: 4, lr: 0.003, loss: cross_entropy}
trials: 1
evaluation: {test: holdout, inner_folds: 1}
