version: 1
name: every key
datasets:
  - name: claims
    path: ../claims.csv
    target: fraud
    separator: ","
    decimal: "."
    encoding: cp1252
    header: 1
    types: {doors: category}
    missing: ["-999"]
    case_sensitive: true
    drop: [claim]
    group: garage
    equal_rows: separate
    rare_share: 0.2
    params: {batch_size: 8}
  - {path: ../patients.csv, target: 4, rows_per_class: {well: 50}}
methods:
  - plain
  - {name: paper_l2, method: cost_sensitive, params: {tau: 2, loss: l2, loss_scale: 0.5}}
  - {name: smote, params: {neighbours: {choices: [2, 3]}}}
  - {method: boosted_trees, params: {leaves: 8, shrinkage: {low: 0.1, high: 0.2}}}
search_space:
  extends: paper
  params: {init: he}
  kinds: {table: {schedule: cosine}}
  methods: {plain: {optimizer: adam}}
params: {hidden: {choices: [[], [4, 2]]}, epochs: auto, ensemble: true}
decision: tuned
objective: average_precision
trials: 5
pruning: false
wave: 3
evaluation: {test: nested, folds: 2, inner_folds: 2, repeats: 2}
resources: {cpu: 1, gpu: 0}
time_limit: 1h30m
seed: 7
tracking_uri: null
storage: null
