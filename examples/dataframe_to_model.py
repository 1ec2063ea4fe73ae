"""From a DataFrame to a model that predicts. It writes studies/tumours and exports/tumours."""

from sklearn.datasets import load_breast_cancer

import skewtune

cancer = load_breast_cancer(as_frame=True)
table = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
known, new = table[:-5], table[-5:].drop(columns="diagnosis")

results = skewtune.run(
    {
        "datasets": [{"name": "tumours", "data": known, "target": "diagnosis"}],
        "methods": ["cost_sensitive", "plain"],
        "params": {"epochs": 5},
        "trials": 4,
        "evaluation": {"test": "holdout"},
    }
)
print(results.dataset("tumours").verdict)

model = skewtune.load_model(results.export("exports"))
print(*model.predict(new))
