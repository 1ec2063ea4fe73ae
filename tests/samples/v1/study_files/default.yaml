datasets:
  - {path: ../patients.csv, target: outcome}
  - {path: ../tickets.csv, target: queue, types: {message: text}}
  - {path: ../stripes.npz}
methods: [cost_sensitive, plain]
