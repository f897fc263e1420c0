"""A scikit-learn pipeline with one import changed: the same model, sooner."""

import time

import matplotlib.pyplot as plt
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import slopewise

X, y = load_digits(return_X_y=True)
figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
accuracy = {}
for library, style in ((neural_network, "-"), (slopewise, "--")):
    pipeline = make_pipeline(StandardScaler(), library.MLPClassifier((128, 64), random_state=0))
    seconds = []
    for _ in range(2):  # our first fit includes compilation
        start = time.perf_counter()
        pipeline.fit(X[::2], y[::2])
        seconds.append(time.perf_counter() - start)
    name = library.__name__
    accuracy[name] = pipeline.score(X[1::2], y[1::2])
    ax.semilogy(pipeline[-1].loss_curve_, style, label=name)
    print(f"{name}: accuracy {accuracy[name]:.3f}; first fit {seconds[0]:.2f} s, second {seconds[1]:.2f} s")
ax.set(xlabel="epoch", ylabel="loss")
ax.legend()
figure.savefig("migration.png")
