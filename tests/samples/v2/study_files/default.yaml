name: default
datasets:
  - {path: ../data/grades.csv, target: grade}
params: {epochs: 4, hidden: [6], encoding: {choices: [cuts, standard]}, trees: 4, min_leaf: {low: 3, high: 9}}
trials: 8
evaluation: {test: holdout, inner_folds: 2}
