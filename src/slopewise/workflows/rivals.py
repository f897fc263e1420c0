"""Try the user's own estimators on the folds that the families were compared on."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from dataclasses import replace

from slopewise.errors import notify
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import Fold
from slopewise.validation.standings import INTERRUPTED
from slopewise.validation.trials import Contest, Effort, cross_validate
from slopewise.workflows.datasets import Dataset


def with_rivals(contest: Contest, rivals: Mapping[str, Predictor], dataset: Dataset, verbose: bool) -> Contest:
    """They are scored beside the families, and take no part in the blend."""
    trials = dict(contest.trials)
    efforts = dict(contest.efforts)
    was_interrupted = contest.was_interrupted
    for name, rival in rivals.items():
        if was_interrupted:
            efforts[name] = Effort(remark=INTERRUPTED)
            continue
        start = time.perf_counter()
        data = dataset.as_read_by(rival).rows()
        if rival.traits.reads_cells:
            data = data.settled(contest.own.model.schema_)
        folds = [Fold(data.view(fold.training.numbers), data.take(fold.held.numbers)) for fold in contest.folds]
        remark = ""
        try:
            trials[name] = cross_validate(rival, folds).cut_like(contest.own)
        except KeyboardInterrupt:
            was_interrupted = True
            remark = INTERRUPTED
        except Exception as error:  # another's code may raise anything, and the families' work must not be lost
            notify(f"The rival {name!r} is left out. {type(error).__name__}: {error}")
            remark = "failed"
        efforts[name] = Effort(time.perf_counter() - start, remark)
        if verbose:
            print(f"{name}: {efforts[name].seconds:.1f} s {remark}".rstrip(), file=sys.stderr)
    return replace(contest, trials=trials, efforts=efforts, was_interrupted=was_interrupted)
