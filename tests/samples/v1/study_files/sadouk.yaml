datasets:
  - {path: ../patients.csv, target: outcome}
  - builtin: wdbc
methods: [cost_sensitive, smote, gamo]
search_space: sadouk
