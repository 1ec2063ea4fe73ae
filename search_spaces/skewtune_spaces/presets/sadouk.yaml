# The settings behind the table of loss forms by Sadouk et al. Where `paper`
# searches tau, lr and the loss form, this fixes them, so one trial is enough.
version: 1
extends: paper
params:
  tau: 2
  lr: 0.01
  loss: l2
  loss_scale: 0.5 # the authors' gradients leave out the power's factor
  encoding: pooled # as in the authors' code; their paper says [0, 1]
  gamo_loss: least_squares

kinds:
  image: {tau: 50, lr: 1e-4, epochs: 100}

builtins:
  wdbc: {lr: 0.005}
  yeast8: {lr: 0.001}
