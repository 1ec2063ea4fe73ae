"""The classifier in a scikit-learn pipeline, telling the digit 8 from the nine others."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skewtune import SkewtuneClassifier

X, digits = load_digits(return_X_y=True)

# The path of an export, such as "exports/patients", goes here just as well.
config = {"method": "cost_sensitive", "tau": 8, "lr": 0.01, "loss": "hinge2", "epochs": 5}
pipeline = make_pipeline(PCA(20), SkewtuneClassifier(config))

scores = cross_val_score(pipeline, X, digits == 8, scoring="balanced_accuracy", cv=3)
print(f"balanced accuracy {scores.mean():.2f}")
