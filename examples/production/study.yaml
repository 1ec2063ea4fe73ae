# Which wildlife strikes affect the flight? docs/tutorials/production.md walks through it.
version: 1
name: strikes
datasets:
  - name: strikes
    path: history.csv             # prepare.py writes it
    target: affected
    id: report
    time: date                    # train on earlier strikes, and test on later ones
    baseline: live_score          # the model to beat
    subgroups: [time_of_day]
    monotone: {birds: increasing}
    drop: [miss_cost]             # a cost, and no feature
objective: {cost: {miss: miss_cost, false_alarm: 1}}
methods: [lightgbm, linear]
trials: 4
evaluation: {test: holdout, inner_folds: 2}
engine: inline
