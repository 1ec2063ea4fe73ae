datasets:
  - {path: ../tickets.csv, target: queue, types: {message: text}}
methods: [plain, mfe, msfe]
search_space: wang
