"""`train`, `evaluate` and `predict` for the CRF, on CoNLL columns or on lists of sequences."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from slopewise.assessment.chunks import Labellings, assess_sequences
from slopewise.assessment.fingerprints import sentence_fingerprints
from slopewise.assessment.mismatches import refuse_foreign_labels
from slopewise.assessment.notices import training_rows
from slopewise.assessment.result import Result, Training
from slopewise.assessment.sheets import Sheet
from slopewise.data.encoding.targets import Labels
from slopewise.data.forms import UserData
from slopewise.data.readers.conll import read_columns, read_conll
from slopewise.families.crf.estimator import ChainCRF
from slopewise.splits.split import Split
from slopewise.training.stopping import Stop
from slopewise.validation.provenance import Provenance, Settings
from slopewise.validation.rows import Fold, Rows, make_folds
from slopewise.workflows.interruptions import KEPT, Interrupted
from slopewise.workflows.invocation import current_command
from slopewise.workflows.job import Job
from slopewise.workflows.keeping import Keeper
from slopewise.workflows.sources import Source

Sentences = Sequence[Sequence[UserData]]


def train(job: Job, model: ChainCRF, notices: list[str]) -> Result:
    _refuse_options(job)
    data = _rows_of(job.source)
    test = _rows_of(job.test) if job.test else None
    folds = [] if test else make_folds(data, job.folds or 1, job.seed + 1, is_classification=False)
    if not job.refit:
        folds = folds[:1]
    training = folds[0].training if folds and not job.refit else data
    stop = Stop()
    keeper = Keeper(job, model.save, stop)
    seconds = _timed_fit(model, training, job.verbose, stop)
    provenance = stop.after(lambda: _provenance_of(training))
    model.remember(provenance)
    keeper.save()
    if stop.is_asked and folds and job.refit:  # a score would need more training
        raise Interrupted(model, file=keeper.file)
    try:
        if job.test and test:
            with keeper.reassuring():
                result = _on_given(job.test, model, test, notices)
        else:
            result = _on_folds(job, model, folds, notices)
    except KeyboardInterrupt:
        raise Interrupted(model, file=keeper.file) from None
    scores = {name: score.value for name, score in result.measured.overall.items()}
    model.remember(replace(provenance, scores=scores))
    keeper.save()
    sentence = f"Trained a CRF with {len(model.classes_)} labels on {len(training):,} sentences in {seconds:.1f} s."
    kept = Training(len(training), seconds, job.out)
    result = replace(result, source=job.source.name, rows=len(data), training=kept, introduction=[sentence])
    if stop.is_asked:
        raise Interrupted(model, result, keeper.file)
    return result


def _timed_fit(model: ChainCRF, training: Rows, verbose: bool, stop: Stop) -> float:
    """It returns the seconds that it took."""
    start = time.perf_counter()
    try:
        model.fit_rows(training)
    except KeyboardInterrupt:
        if not getattr(model, "history_", None):
            raise
        stop.is_asked = True
        if verbose:
            print(KEPT, file=sys.stderr)
    model.set_params(verbose=False)
    return time.perf_counter() - start


def _provenance_of(training: Rows) -> Provenance:
    first_token = next(iter(itertools.chain(*training.X)))
    settings = Settings(columns=len(first_token)) if isinstance(first_token, tuple) else Settings()
    return Provenance.of(sentence_fingerprints(training.X), settings)


def _refuse_options(job: Job) -> None:
    options = {
        "--time": job.time,
        "--group": job.group,
        "--report": job.report,
        "--out-of-fold": job.out_of_fold,
        "--keep": job.keep,
        "--interval": job.interval,
        "--by": job.by,
        **{f"--{option}": True for option in job.amounts},
    }
    for option, value in options.items():
        if value:
            raise ValueError(f"--model crf takes no {option}.")


def _rows_of(source: Source) -> Rows:
    if source.path:
        sentences, labels = read_conll(source.path, encoding=source.reading.encoding)
    elif isinstance(source.arrays, tuple):
        sentences, labels = source.arrays
    else:
        raise ValueError("These sequences have no labels. Give them as (X, y).")
    if len(sentences) != len(labels):
        raise ValueError(f"X has {len(sentences):,} sequences, but y has {len(labels):,}.")
    return Rows(list(sentences), np.fromiter(labels, object, len(labels)), np.arange(len(labels)))


def _on_folds(job: Job, model: ChainCRF, folds: Sequence[Fold], notices: list[str]) -> Result:
    if job.refit and job.verbose:
        print("Scoring: training again without the held-out sentences.", file=sys.stderr)
    truth = []
    predicted: list[list[object]] = []
    parts = []
    for fold in folds:
        fitted = model
        if job.refit:
            fitted = clone(model)
            fitted.fit_rows(fold.training)
        labels = fitted.predict(fold.held.X)
        truth += list(fold.held.y)
        predicted += labels
        parts.append(_sheet(fitted, fold.held.X, labels, fold.held.numbers).frame())
    frame = pd.concat(parts).sort_values("sentence", kind="stable", ignore_index=True)
    return replace(_result(model, job.source, truth, predicted, frame, notices), split=Split(), folds=len(folds))


def evaluate(job: Job, model: ChainCRF, notices: list[str]) -> Result:
    if job.report:
        raise ValueError("--report is for tables and images.")
    if job.by or job.amounts:
        raise ValueError("--by, --sample-weight and --exposure are for tables.")
    data = _rows_of(job.source)
    sentences = _read_by(model, data.X, job.source, is_labelled=True)
    training_rows(model.provenance_, sentence_fingerprints(sentences), job.source.name)
    return _on_given(job.source, model, data, notices)


def _on_given(source: Source, model: ChainCRF, data: Rows, notices: list[str]) -> Result:
    sentences = _read_by(model, data.X, source, is_labelled=True)
    refuse_foreign_labels(Labels(model.classes_), itertools.chain(*data.y), str(source))
    predicted = model.predict(sentences)
    frame = _sheet(model, sentences, predicted, data.numbers).frame()
    return _result(model, source, list(data.y), predicted, frame, notices)


def _result(
    model: ChainCRF, source: Source, truth: Labellings, predicted: Labellings, frame: pd.DataFrame, notices: list[str]
) -> Result:
    return Result(
        model=model,
        predictions=frame,
        notices=notices,
        task="sequences",
        source=source.name,
        rows=len(truth),
        scored_rows=len(truth),
        split=Split(source=str(source)),
        measured=assess_sequences(truth, predicted),
        command=current_command(),
    )


def _read_by(model: ChainCRF, sentences: Sentences, source: Source, is_labelled: bool) -> Sentences:
    """The columns of a file that the model reads. A file to be labelled may have labels already."""
    if source.path is None:
        return sentences
    if model.template is None:
        raise ValueError("This CRF reads features of its author's own, not words. Use it from Python.")
    found = len(sentences[0][0])
    wanted = model.provenance_.settings.get("columns", found) if model.provenance_ else found
    if found != wanted and (is_labelled or found != wanted + 1):
        in_all = found + 1 if is_labelled else found
        raise ValueError(f"The model reads {wanted} columns and a label, but {source.name} has {in_all} in all.")
    return [[token[:wanted] for token in sentence] for sentence in sentences]


def predictions(model: ChainCRF, source: Source) -> Sheet:
    if source.path:
        columns = read_columns(source.path, source.reading.encoding)
        sentences = _read_by(model, columns, source, is_labelled=False)
    else:
        sentences = source.arrays[0] if isinstance(source.arrays, tuple) else source.arrays
    return _sheet(model, sentences, model.predict(sentences), np.arange(len(sentences)))


def _sheet(model: ChainCRF, sentences: Sentences, predicted: Labellings, numbers: np.ndarray) -> Sheet:
    """A row for each token. `numbers` are the sentences' places in the data."""
    labels = list(itertools.chain(*predicted))
    shares = np.vstack(model.predict_proba(sentences))
    sheet = Sheet([("sentence", np.repeat(numbers + 1, list(map(len, sentences))))])
    if model.template:
        words = [token if isinstance(token, str) else token[0] for sentence in sentences for token in sentence]
        sheet.columns.append(("word", pd.Series(words, dtype=object)))
    sheet.columns.append(("prediction", pd.Series(labels, dtype=object)))
    sheet.columns.append(
        ("probability", shares[np.arange(len(labels)), Labels(model.classes_).numbers_of(np.array(labels, object))])
    )
    return sheet
