"""index.html: one file with its plots, style and script inside."""

from dataclasses import replace
from itertools import permutations

from jinja2 import Environment, PackageLoader, StrictUndefined

from tdsv.errors import FLOOR_SCORE
from tdsv.evaluation.bootstrap import DRAWS
from tdsv.evaluation.inputs import CorpusInfo
from tdsv.evaluation.report import lead, notes
from tdsv.evaluation.report.channel_plots import MOST_PHONES
from tdsv.evaluation.report.formats import Table
from tdsv.evaluation.report.tables import best_first, comparisons
from tdsv.evaluation.results import Evaluation


def render(evaluation: Evaluation, corpus: CorpusInfo | None, tables: dict[str, Table], figures: dict[str, str]) -> str:
    """`figures` are SVG documents by name. The page offers every reference, where the files have only the best."""
    pairs = [(result, reference) for reference, result in permutations(best_first(evaluation), 2)]
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("index.html").render(
        name=corpus.name if corpus else evaluation.key.path.name,
        corpus=corpus,
        scope=notes.scope(evaluation),
        notes=notes.warnings(evaluation) + notes.provenance(corpus),
        tables=tables | {"comparisons": replace(tables["comparisons"], rows=comparisons(evaluation, pairs).rows)},
        figures={name: svg[svg.index("<svg") :] for name, svg in figures.items()},
        operating_points=notes.operating_points(evaluation),
        lead=lead.sentences(evaluation),
        draws=DRAWS,
        floor=FLOOR_SCORE,
        most_phones=MOST_PHONES,
    )
