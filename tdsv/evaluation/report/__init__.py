"""The report: a terminal table, summary.json, per_speaker.csv, one offline page, and its plots and tables as files."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tdsv.evaluation.inputs import ChannelEstimates, CorpusInfo, SystemScores
from tdsv.evaluation.key import Key
from tdsv.evaluation.report import lead, notes, page, plots, summary, tables
from tdsv.evaluation.report.figures import save_figure
from tdsv.evaluation.report.formats import TEXT_WIDTH, Table, as_latex, as_markdown, as_text
from tdsv.evaluation.results import Evaluation, evaluate
from tdsv.evaluation.settings import ReportSettings
from tdsv.files import write_lines

__all__ = ["ChannelEstimates", "CorpusInfo", "ReportSettings", "SystemScores", "publish", "save_det", "write_report"]


def write_report(
    key: Key,
    systems: Sequence[SystemScores],
    out_dir: Path,
    corpus: CorpusInfo | None,
    nj: int = 1,
    settings: ReportSettings | None = None,
) -> str:
    """Measure the systems, write the report and return its table for the terminal."""
    return publish(evaluate(key, systems, nj, settings), out_dir, corpus)


def save_det(
    key: Key,
    systems: Sequence[SystemScores],
    path: Path,
    corpus: CorpusInfo | None = None,
    settings: ReportSettings | None = None,
) -> None:
    """Save the report's DET plot alone, as PNG, SVG or PDF according to the suffix."""
    evaluation = evaluate(key, systems, settings=settings)
    save_figure(plots.det, evaluation, notes.source(_as_shown(corpus, evaluation.settings)), [path])


def _as_shown(corpus: CorpusInfo | None, settings: ReportSettings) -> CorpusInfo | None:
    """Under the experiment's own title and credit. The caveat about synthetic speech stays."""
    if corpus is None and not (settings.title or settings.credit):
        return None
    corpus = corpus or CorpusInfo("")
    return replace(corpus, name=settings.title or corpus.name, credit=settings.credit or corpus.credit)


def publish(evaluation: Evaluation, out_dir: Path, corpus: CorpusInfo | None) -> str:
    shown_corpus = _as_shown(corpus, evaluation.settings)
    source = notes.source(shown_corpus)
    all_tables = tables.build(evaluation, corpus)
    for name, table in all_tables.items():
        markdown, latex = (out_dir / "tables" / f"{name}.{suffix}" for suffix in ("md", "tex"))
        if table.rows:
            write_lines(markdown, as_markdown(table, source))
            write_lines(latex, as_latex(table, source, evaluation.settings.label_prefix + name))
        else:  # an earlier run's
            markdown.unlink(missing_ok=True)
            latex.unlink(missing_ok=True)
    figures = {}
    for name, plot in plots.PLOTS.items():
        svg, pdf = (out_dir / "plots" / f"{name}.{suffix}" for suffix in ("svg", "pdf"))
        if save_figure(plot, evaluation, source, [svg, pdf]):
            figures[name] = svg.read_text(encoding="utf-8")
    summary.write_json(evaluation, corpus, out_dir / "summary.json")
    summary.write_speakers(evaluation, out_dir / "per_speaker.csv")
    write_lines(out_dir / "index.html", [page.render(evaluation, shown_corpus, all_tables, figures)])
    return _for_terminal(evaluation, shown_corpus, all_tables, out_dir)


def _for_terminal(
    evaluation: Evaluation, corpus: CorpusInfo | None, all_tables: dict[str, Table], out_dir: Path
) -> str:
    title = f"{corpus.name if corpus else evaluation.key.path}: {notes.scope(evaluation)}"
    shown = [all_tables[name] for name in ("lead", "results", "li_table1", "huang_table1", "huang_table2")]
    blocks = [[title, corpus.caveat] if corpus and corpus.caveat else [title]]
    verdicts = [line for sentence in lead.sentences(evaluation) for line in textwrap.wrap(sentence, TEXT_WIDTH)]
    blocks.append(verdicts)
    blocks += [as_text(table) for table in shown if table.rows]
    blocks.append([*notes.warnings(evaluation), *notes.provenance(corpus)])
    blocks.append([*verdicts, f"Report: {out_dir / 'index.html'}"])  # again, as the top has scrolled away
    return "\n\n".join("\n".join(block) for block in blocks if block)
