"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo

from slopewise.cli.headings import FILES, MACHINE, READING, SCORES, SPLIT, TRAINING


def under(heading: str, about: str, *flags: str, metavar: str | None = None, least: int | None = None) -> OptionInfo:
    option: OptionInfo = Option(*flags, help=about, rich_help_panel=heading, metavar=metavar, min=least)
    return option


def stem_of(data: Path) -> str:
    """What the files that are made of it are named after. A pipe has no name."""
    return data.resolve().name.split(".")[0] if data.is_file() or data.is_dir() else ""


Data = Annotated[Path, Argument(metavar="DATA", help="A table, a folder of images, or an IDX or NumPy file.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that `slopewise train` wrote.")]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="COLUMN", help="What to predict; repeat for several. Default: the last."),
]
Seed = Annotated[int, Option(min=0, help="Of the folds and the model.")]

Json = Annotated[bool, under(FILES, "Print one JSON object.", "--json")]
Report = Annotated[Path | None, under(FILES, "Write a page with the scores, charts and mistakes.", metavar="FILE.html")]
OutOfFold = Annotated[Path | None, under(FILES, "Write each row's held-out prediction.", metavar="FILE.csv")]
Keep = Annotated[list[str] | None, under(FILES, "Copy this column into the CSV.", metavar="COLUMN")]

Time = Annotated[str | None, under(SPLIT, "Dates or numbers. Later rows are held out.", metavar="COLUMN")]
Group = Annotated[str | None, under(SPLIT, "Rows with the same value here are held out together.", metavar="COLUMN")]
Folds = Annotated[
    int | None, Option(min=1, max=100, help="For cross-validation; 1 is a single holdout.", rich_help_panel=SPLIT)
]

Task = Annotated[str | None, under(SCORES, "classification or regression. The default depends on the target's values.")]
Scoring = Annotated[str | None, under(SCORES, "What models are judged by, such as auc, f1, log_loss, rmse or mae.")]
Positive = Annotated[str | None, under(SCORES, "The class looked for. Default: yes, or the rarer.", metavar="LABEL")]
Threshold = Annotated[
    str | None, under(SCORES, "The probability from which the positive class is predicted, or auto.", metavar="P|auto")
]
Costs = Annotated[
    list[str] | None, under(SCORES, "Of a false_positive or a false_negative.", "--cost", metavar="MISTAKE=AMOUNT")
]
SampleWeight = Annotated[str | None, under(SCORES, "How much each row counts. It is no input.", metavar="COLUMN")]
Exposure = Annotated[str | None, under(SCORES, "Each row's time at risk, for a model of rates.", metavar="COLUMN")]
LogTarget = Annotated[bool, under(SCORES, "Fit the target's logarithm. Predictions stay in its units.", "--log-target")]
By = Annotated[list[str] | None, under(SCORES, "Also give the scores for each segment of this.", metavar="COLUMN")]
ClassWeight = Annotated[str | None, under(SCORES, "balanced gives each class the same total weight.")]
Interval = Annotated[float | None, under(SCORES, "For regression: intervals, such as 0.9.", metavar="LEVEL")]

Ignore = Annotated[list[str] | None, under(READING, "Leave this column out.", metavar="COLUMN")]
Kinds = Annotated[
    list[str] | None,
    under(READING, "number, category, date, text, picture or ignored.", "--kind", metavar="COLUMN=KIND"),
]
Missing = Annotated[list[str] | None, under(READING, "A value that stands for a gap.", metavar="[COLUMN=]VALUE")]
NotMissing = Annotated[
    list[str] | None, under(READING, "A word, such as NA, that is no gap.", metavar="[COLUMN=]VALUE")
]
Encoding = Annotated[str | None, under(READING, "Such as cp1250 or shift_jis. Default: UTF-8, or else Windows-1252.")]
SkipRows = Annotated[int | None, under(READING, "How many lines lie above the table.", least=0)]
DateFormat = Annotated[list[str] | None, under(READING, "Such as %d/%m/%Y.", metavar="[COLUMN=]FORMAT")]
Decimal = Annotated[list[str] | None, under(READING, "The decimal mark: . or ,", metavar="[COLUMN=]MARK")]
Sheet = Annotated[str | None, under(READING, "A workbook's sheet, by name or number.")]
Header = Annotated[bool | None, under(READING, "Whether the first row names the columns.", "--header/--no-header")]
SkipBad = Annotated[bool, under(READING, "Leave out pictures that cannot be read.", "--skip-bad")]

Loss = Annotated[str | None, under(TRAINING, "Such as logistic, hinge, huber, poisson, gamma or tweedie:1.5.")]
TextModel = Annotated[str | None, under(READING, "A pretrained encoder for the columns of text.", metavar="NAME")]
Seconds = Annotated[float | None, under(TRAINING, "A time budget for all the training.")]
Device = Annotated[str, under(MACHINE, "cpu, cuda or xla.")]
Threads = Annotated[int | None, under(MACHINE, "The default is the physical cores.", least=1)]
