datasets:
  - {path: ../patients.csv, target: outcome, params: {tau: {low: 1, high: 5}}}
  - {path: ../claims.csv, target: fraud, drop: [claim], params: {tau: {choices: [1, 2]}}}
  - {name: constant, path: ../patients.csv, target: outcome}
methods: [cost_sensitive]
params: {tau: 2, lr: 1, weight_decay: 0, adjustment: 1, feature_share: 1}
