# One config, with nothing left to search.
version: 1
name: patients-boosted_trees
datasets:
- {name: patients, path: /data/patients.csv, target: outcome}
methods:
- {name: boosted_trees, method: boosted_trees}
search_space: {}
params: {epochs: 4, encoding: standard, ensemble: true, decision: argmax, trees: 4, min_leaf: 6, 
    feature_share: 0.3072, leaves: 4, shrinkage: 0.0787}
trials: 1
objective: balanced_accuracy
evaluation: {test: nested, folds: 2, inner_folds: 2, repeats: 1}
seed: 0
