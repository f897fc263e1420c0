"""Train here, go on in PyTorch with a loss that only it has, and come back. It needs `pip install torch`."""

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import nn

digits = load_digits()
X, y = digits.images[::2], digits.target[::2]
new_X, new_y = digits.images[1::2], digits.target[1::2]

phi = nn.Sequential(nn.Conv2d(16, 3), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(2), nn.Dense(32), nn.ReLU())
model = sw.NetworkClassifier(network=phi, epochs=1, random_state=0).fit(X, y)
accuracy = {"here": model.score(new_X, new_y)}

module = model.to_torch().train()
inputs, targets = torch.from_numpy(model.encode(X)), torch.from_numpy(y)
optimizer = torch.optim.RAdam(module.parameters(), lr=0.01)
for _ in range(10):
    for rows in torch.arange(len(X)).split(32):
        optimizer.zero_grad()
        torch.nn.functional.multi_margin_loss(module(inputs[rows]), targets[rows]).backward()
        optimizer.step()
theirs = module.eval()(torch.from_numpy(model.encode(new_X))).argmax(dim=1).numpy()
accuracy["in PyTorch"] = float((theirs == new_y).mean())

# phi comes back with its weights. Frozen, it leaves only an output layer to solve for.
back = sw.NetworkClassifier(network=nn.from_torch(module.network), freeze=True).fit(X, y)
accuracy["back here"] = back.score(new_X, new_y)
print(accuracy)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3), layout="constrained")
left.bar_label(left.bar(list(accuracy), list(accuracy.values())), fmt="{:.1%}")
sw.plot.feature_maps(back.trace(new_X[:1]), ax=right).set_title("What its filters make of a digit")
figure.savefig("round_trip.png")
