# The settings behind the table of methods by Sadouk et al.: their MLPs train
# with Adam there.
version: 1
extends: sadouk
kinds:
  table: {optimizer: adam, lr: 1e-3}
