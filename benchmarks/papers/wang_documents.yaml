# Wang et al.: MSE (`plain`), MFE and MSFE on five newsgroup tasks, at three rare shares.
search_space: wang
params: {lr: {choices: [1e-4, 3e-4]}}
trials: 2
pruning: false
objective: f1
evaluation: {test: given, inner_folds: 1}
methods: [plain, mfe, msfe]
datasets:
  - {name: doc1 0.2, builtin: doc1, rare_share: 0.2}
  - {name: doc1 0.1, builtin: doc1, rare_share: 0.1}
  - {name: doc1 0.05, builtin: doc1, rare_share: 0.05}
  - {name: doc2 0.2, builtin: doc2, rare_share: 0.2}
  - {name: doc2 0.1, builtin: doc2, rare_share: 0.1}
  - {name: doc2 0.05, builtin: doc2, rare_share: 0.05}
  - {name: doc3 0.2, builtin: doc3, rare_share: 0.2}
  - {name: doc3 0.1, builtin: doc3, rare_share: 0.1}
  - {name: doc3 0.05, builtin: doc3, rare_share: 0.05}
  - {name: doc4 0.2, builtin: doc4, rare_share: 0.2}
  - {name: doc4 0.1, builtin: doc4, rare_share: 0.1}
  - {name: doc4 0.05, builtin: doc4, rare_share: 0.05}
  - {name: doc5 0.2, builtin: doc5, rare_share: 0.2}
  - {name: doc5 0.1, builtin: doc5, rare_share: 0.1}
  - {name: doc5 0.05, builtin: doc5, rare_share: 0.05}
