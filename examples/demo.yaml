# What `make demo` runs. A clinic flags breast masses by their size, and must find 95 % of the
# malignant ones. Would a model raise fewer false alarms, and does it take a neural network?
version: 1
name: masses
datasets:
  - builtin: wdbc            # comes with scikit-learn
    name: masses
    rare_share: 0.25         # keeps one malignant mass for every four benign ones
    baseline: mean radius    # today's rule, which a model has to beat
objective: {precision_at_recall: 0.95}
methods: [linear, cost_sensitive, smote]
trials: 8
params: {epochs: 15}
evaluation: {inner_folds: 2}
