# Wang et al.: MSE (`plain`), MFE and MSFE on three CIFAR-100 tasks, at three rare shares.
search_space: wang
params: {lr: {choices: [1e-5, 1e-4, 1e-3]}, epochs: 20}
trials: 3
pruning: false
objective: f1
evaluation: {test: given, inner_folds: 1}
methods: [plain, mfe, msfe]
datasets:
  - {name: household 0.2, builtin: household, rare_share: 0.2}
  - {name: household 0.1, builtin: household, rare_share: 0.1}
  - {name: household 0.05, builtin: household, rare_share: 0.05}
  - {name: tree1 0.2, builtin: tree1, rare_share: 0.2}
  - {name: tree1 0.1, builtin: tree1, rare_share: 0.1}
  - {name: tree1 0.05, builtin: tree1, rare_share: 0.05}
  - {name: tree2 0.2, builtin: tree2, rare_share: 0.2}
  - {name: tree2 0.1, builtin: tree2, rare_share: 0.1}
  - {name: tree2 0.05, builtin: tree2, rare_share: 0.05}
