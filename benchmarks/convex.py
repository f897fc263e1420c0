"""Kernel machines and the CRF beside their peers, on real data."""

import numpy as np
from sklearn import svm

import slopewise as sw
from benchmarks.report import duration, table, timed


def kernel(options):
    from slopewise.data.readers.images import find_images

    parts, rows = find_images(options.data / "mnist"), []
    (x, y), (new, truth) = (
        (part[0].reshape(len(part[0]), -1) / 255, part[1]) for part in (parts["train"], parts["test"])
    )
    for model in (sw.KernelClassifier(), svm.SVC(cache_size=4000)):
        if options.only in type(model).__name__:
            fitting, (predicting, predicted) = timed(model.fit, x, y)[0], timed(model.predict, new)
            figures = map(duration, (fitting, predicting, fitting + predicting))
            rows.append([f"`{type(model).__name__}`", f"{np.mean(predicted == truth):.2%}", *figures])
    return table(["Model", "Accuracy", "Fit", "Predict", "Together"], rows)


def crf(options):
    import sklearn_crfsuite

    from slopewise.assessment.chunks import chunk_f1
    from slopewise.data.readers.conll import word_features

    (x, y), (new, truth) = (
        sw.read_conll(options.data / "sequences" / f"conll2000_{part}.txt.gz") for part in ("train", "test")
    )
    x, new, rows = [word_features(each) for each in x], [word_features(each) for each in new], []
    models = {
        "`ChainCRF`, L-BFGS": sw.ChainCRF(n_threads=1, alpha=1 / len(x)),
        "CRFsuite, L-BFGS": sklearn_crfsuite.CRF(c2=0.5, all_possible_transitions=True),
        "CRFsuite, L-BFGS stopped at 60 iterations": sklearn_crfsuite.CRF(
            c2=0.5, all_possible_transitions=True, max_iterations=60
        ),
        "`ChainCRF`, SGD, 15 epochs": sw.ChainCRF(
            n_threads=1, alpha=1 / len(x), solver="sgd", epochs=15, random_state=0
        ),
        "CRFsuite, SGD, 15 epochs": sklearn_crfsuite.CRF(
            "l2sgd", c2=0.5, all_possible_transitions=True, max_iterations=15
        ),
    }
    for name, model in models.items():
        if options.only in name:
            fitting, (predicting, predicted) = timed(model.fit, x, y)[0], timed(model.predict, new)
            rows.append([name, f"{100 * chunk_f1(truth, predicted):.2f}", duration(fitting), duration(predicting)])
    return table(["Model", "Chunk F1", "Fit", "Predict"], rows)
