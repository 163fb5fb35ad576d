"""The report: a terminal table, summary.json, per_speaker.csv, one offline page, and its plots and tables as files."""

from collections.abc import Sequence
from pathlib import Path

from tdsv.evaluation.inputs import ChannelEstimates, CorpusInfo, SystemScores
from tdsv.evaluation.key import Key
from tdsv.evaluation.report import notes, page, plots, summary, tables
from tdsv.evaluation.report.figures import save_figure
from tdsv.evaluation.report.formats import as_latex, as_markdown, as_text
from tdsv.evaluation.results import Evaluation, evaluate
from tdsv.files import write_lines

__all__ = ["ChannelEstimates", "CorpusInfo", "SystemScores", "publish", "save_det", "write_report"]


def write_report(
    key: Key, systems: Sequence[SystemScores], out_dir: Path, corpus: CorpusInfo | None, nj: int = 1
) -> str:
    """Measure the systems, write the report and return its table for the terminal."""
    return publish(evaluate(key, systems, nj), out_dir, corpus)


def save_det(key: Key, systems: Sequence[SystemScores], path: Path, corpus: CorpusInfo | None = None) -> None:
    """Save the report's DET plot alone, as PNG, SVG or PDF according to the suffix."""
    save_figure(plots.det, evaluate(key, systems), notes.source(corpus), [path])


def publish(evaluation: Evaluation, out_dir: Path, corpus: CorpusInfo | None) -> str:
    source = notes.source(corpus)
    all_tables = tables.build(evaluation, corpus)
    for name, table in all_tables.items():
        for suffix, render in ("md", as_markdown), ("tex", as_latex):
            path = out_dir / "tables" / f"{name}.{suffix}"
            if table.rows:
                write_lines(path, render(table, source))
            else:
                path.unlink(missing_ok=True)  # an earlier run's
    figures = {}
    for name, plot in plots.PLOTS.items():
        svg, pdf = (out_dir / "plots" / f"{name}.{suffix}" for suffix in ("svg", "pdf"))
        if save_figure(plot, evaluation, source, [svg, pdf]):
            figures[name] = svg.read_text(encoding="utf-8")
    summary.write_json(evaluation, corpus, out_dir / "summary.json")
    summary.write_speakers(evaluation, out_dir / "per_speaker.csv")
    write_lines(out_dir / "index.html", [page.render(evaluation, corpus, all_tables, figures)])

    title = f"{corpus.name if corpus else evaluation.key.path}: {notes.scope(evaluation)}"
    shown = [all_tables[name] for name in ("results", "li_table1", "huang_table1", "huang_table2")]
    blocks = [[title, corpus.caveat] if corpus and corpus.caveat else [title]]
    blocks += [as_text(table) for table in shown if table.rows]
    blocks.append([*notes.warnings(evaluation), *notes.provenance(corpus), f"Report: {out_dir / 'index.html'}"])
    return "\n\n".join("\n".join(block) for block in blocks)
