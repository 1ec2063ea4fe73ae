name: nested
datasets:
  - {path: ../patients.csv, target: outcome}
  - {path: ../claims.csv, target: fraud, drop: [claim], group: garage, missing: ["-999"]}
methods: [cost_sensitive, boosted_trees]
params: {epochs: 3, hidden: [4], trees: 4, min_leaf: {low: 2, high: 8}, leaves: 4}
objective: balanced_accuracy
trials: 2
evaluation: {test: nested, folds: 2, inner_folds: 2}
