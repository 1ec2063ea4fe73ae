"""A cost-sensitive loss in a plain PyTorch loop: a higher tau finds more of the rare class."""

import torch
from sklearn.datasets import make_classification

from skewtune import CostSensitiveLoss

X, y = make_classification(3000, 10, weights=[0.95], flip_y=0, class_sep=0.8, random_state=0)
rows, test_rows = torch.tensor(X, dtype=torch.float32).split(2000)
labels, test_labels = torch.tensor(y).split(2000)

for tau in (0, 20):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(10, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    loss = CostSensitiveLoss("hinge2", class_counts=labels.bincount(), tau=tau)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(5):
        for batch in torch.randperm(len(rows)).split(64):
            optimizer.zero_grad()
            loss(network(rows[batch]), labels[batch]).backward()
            optimizer.step()

    hits = (network(test_rows).argmax(1) == test_labels).float()
    common, rare = (hits[test_labels == label].mean() for label in (0, 1))
    print(f"tau {tau:2}: recall {common:.2f} of the common class, {rare:.2f} of the rare one")
