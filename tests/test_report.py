import csv
import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from made_trials import HOSTILE, PEER_SCORES, full_key, needs_peer_scores, random_scores, trial, write_key, write_scores

from tdsv.errors import FLOOR_SCORE
from tdsv.evaluation.key import read_key
from tdsv.evaluation.metrics import eer
from tdsv.evaluation.report import (
    ChannelEstimates,
    CorpusInfo,
    ReportSettings,
    SystemScores,
    lead,
    notes,
    save_det,
    write_report,
)
from tdsv.evaluation.report.figures import line_style
from tdsv.evaluation.results import evaluate
from tdsv.files import write_lines

ROWS = full_key([*HOSTILE, "ann", "bob", "cy", "di"])
SCORES = {
    "nn-none": random_scores(ROWS, 1),
    "nn-bussgang": random_scores(ROWS, 3),
    "hmm-cms-adapt": random_scores(ROWS, 4),
}
FLOORED = next(index for index, row in enumerate(ROWS) if (row["type"], row["unit"]) == ("target", "phrase"))
SCORES["nn-none"][FLOORED] = FLOOR_SCORE
TRUE_DB = np.array([3.0, -3, 3, -3])
CHANNELS = ChannelEstimates(
    np.array([300.0, 1000, 2000, 3400]),
    {"carbon": TRUE_DB},
    {"carbon": np.array([TRUE_DB / 3 + 9])},
    5 / np.arange(1, 9),
    0.02,
)


def report(directory, order, nj=1):
    rows = [ROWS[index] for index in order]
    facts = {
        "name": "made",
        "credit": "A & B",
        "protocol": "cnorm",
        "synthetic_speech": True,
        "notes": ["No calls known."],
    }
    write_lines(directory / "corpus.json", [json.dumps(facts | {"phones": {}})])
    write_lines(directory / "bad_recordings.tsv", ["utterance\tpart\treason", "u7\ttest\tholds 18 bytes"])
    write_lines(directory / "nn-none.unscorable", ["{model} {test} digital silence".format(**ROWS[FLOORED])])
    extras = {"nn-bussgang": {"calibrated": True, "word_accuracy": 0.9, "channels": CHANNELS}}
    systems = [
        SystemScores(name, write_scores(directory / f"{name}.txt", rows, scores[order]), **extras.get(name, {}))
        for name, scores in SCORES.items()
    ]
    key = read_key(write_key(directory / "key.tsv", rows))
    return write_report(key, systems, directory / "report", CorpusInfo.read(directory), nj), directory / "report"


def small_report(directory, rows, scores, corpus=None, name="only"):
    system = SystemScores(name, write_scores(directory / "scores", rows, scores))
    terminal = write_report(read_key(write_key(directory / "key.tsv", rows)), [system], directory, corpus)
    return terminal, summary_of(directory)["systems"][name]


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


def text_of(svg):
    return "\n".join(ElementTree.parse(svg).getroot().itertext())


def step(*arguments, cwd=None):
    command = [sys.executable, "-m", "tdsv.commands.report_scores", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return report(tmp_path_factory.mktemp("made"), np.arange(len(ROWS)))


@pytest.mark.parametrize(
    ("split", "types", "tags"),
    [
        (None, ["impostor"], {}),
        ("type=wrong-phrase", ["wrong-phrase"], {}),
        ("type=impostor-wrong-phrase", ["impostor-wrong-phrase"], {}),
        ("type=any", ["impostor", "wrong-phrase", "impostor-wrong-phrase"], {}),
        ("gender=f", ["impostor"], {"gender": ["f"]}),
        ("phones=same", ["impostor"], {"phones": ["same"]}),
        ("unit=call", ["impostor"], {"unit": ["call"]}),
        ("condition=drop-2", ["wrong-phrase"], {"condition": ["drop-2", "-"]}),
    ],
)
def test_each_figure_covers_the_right_trials(made, split, types, tags):
    wanted = {"unit": ["phrase"], "type": ["target", *types]} | tags
    chosen = np.array([all(row[tag] in values for tag, values in wanted.items()) for row in ROWS])
    scores, is_target = SCORES["nn-none"][chosen], np.array([row["label"] == "target" for row in ROWS])[chosen]
    system = summary_of(made[1])["systems"]["nn-none"]
    figures = system["splits"][split] if split else system
    assert figures["eer"] == pytest.approx(100 * eer(scores[is_target], scores[~is_target]))
    assert (figures["targets"], figures["nontargets"]) == (is_target.sum(), (~is_target).sum())


def test_summary_holds_the_extras_and_every_pair(made):
    summary = summary_of(made[1])
    none, bussgang, adapted = summary["systems"].values()
    assert (none["unscorable"], none["word_accuracy"], none["calibrated"]) == (1, None, False)
    assert none["cllr"] < 2
    assert (bussgang["word_accuracy"], bussgang["channel_error_db"], adapted["supervised"]) == (90, 2, True)
    assert len(summary["comparisons"]) == 3
    gap = summary["comparisons"][0]["eer"]
    assert gap["a_minus_b"] == pytest.approx(none["eer"] - bussgang["eer"], abs=1e-5)
    assert gap["differs"] and 0 < gap["interval"][0] < gap["a_minus_b"] < gap["interval"][1]


def test_terminal_and_page_say_what_the_figures_are(made):
    terminal, out = made
    page = (out / "index.html").read_text()
    for words in ("Synthetic speech", "No calls known.", "hmm-cms-adapt †", "† Supervised", "Huang and Rao", "21.7"):
        assert words in terminal and words in page
    assert "Credit: A & B" in terminal and "Rosenberg" not in page
    assert "digital silence" in page and "holds 18 bytes" in page
    assert all("Synthetic speech" in text_of(plot) for plot in out.glob("plots/*.svg"))
    assert "carbon" in text_of(out / "plots/channels.svg") and "nn-bussgang" in text_of(out / "plots/convergence.svg")
    assert all((out / link).stat().st_size for link in re.findall(r'<a href="([^#"]+)"', page))


def test_only_calibrated_systems_get_a_plain_cllr(made):
    lines = (made[1] / "tables/measures.md").read_text().splitlines()
    assert [line.count("(") for line in lines if line.startswith("| nn-")] == [2, 0]


def test_a_supervised_system_is_not_the_reference(made):
    lines = (made[1] / "tables/comparisons.md").read_text().splitlines()
    assert any(line.startswith("| nn-bussgang | nn-none |") and "worse" in line for line in lines)


def test_names_stay_text(made):
    out = made[1]
    speakers = {row["speaker"] for row in csv.DictReader((out / "per_speaker.csv").read_text().splitlines())}
    assert {"<b>x</b>", "'=1+1", "张伟"} <= speakers
    latex, markdown = ((out / f"tables/speakers.{suffix}").read_text() for suffix in ("tex", "md"))
    assert r"\textless{}b\textgreater{}x" in latex and r"\$\textbackslash{}frac\{a\$\_\%\&\#" in latex
    assert r"| \<b\>x\</b\> |" in markdown and r"| \[a\|b\]\*c\* |" in markdown
    assert set(HOSTILE) <= set(text_of(out / "plots/speakers.svg").splitlines())


def test_line_order_and_workers_change_no_byte(made, tmp_path):
    _, out = report(tmp_path, np.random.default_rng(0).permutation(len(ROWS)), nj=2)
    first, second = ({path.relative_to(top): path.read_bytes() for path in top.rglob("*.*")} for top in (made[1], out))
    assert [name for name in first if first[name] != second[name]] == []


def test_floors_stay_in_the_histogram_without_stretching_it(made):
    data = made[1].parent
    histogram = evaluate(read_key(data / "key.tsv"), [SystemScores("s", data / "nn-none.txt")]).best.histogram
    assert histogram.edges[0] > -10
    assert sum(map(sum, histogram.counts.values())) == sum(row["unit"] == "phrase" for row in ROWS)


def test_det_plot_alone(made, tmp_path):
    data = made[1].parent
    save_det(read_key(data / "key.tsv"), [SystemScores("s", data / "nn-none.txt")], tmp_path / "det.png")
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


def test_calls_and_wrong_phrases_alone_still_report(tmp_path):
    rows = [trial(model, kind, kind, unit="call") for model in "ab" for kind in ("target", "wrong-phrase")]
    write_lines(tmp_path / "plots/channels.pdf", ["from an earlier run"])
    terminal, figures = small_report(tmp_path, rows, [1, 0, 3, 2])
    assert (figures["eer"], figures["mean_speaker_eer"], figures["identification_accuracy"]) == (50, 0, None)
    assert "wrong-phrase trials" in terminal and "whole call" in terminal
    assert not (tmp_path / "plots/channels.pdf").exists()


def test_one_speaker_with_nothing_scorable_has_no_interval(tmp_path):
    rows = [trial("a", "u", "target"), trial("b", "u", "impostor")]
    terminal, figures = small_report(tmp_path, rows, [FLOOR_SCORE] * 2, CorpusInfo("x", protocol="li"), "hmm-cms")
    assert (figures["unscorable"], figures["mean_speaker_eer"], figures["eer_interval"]) == (2, None, [None, None])
    assert "no EER of their own: a, b." in terminal and re.search(r"CMS +hmm-cms +3\.03", terminal)


def test_the_manuals_example_runs(tmp_path):
    rows = [row for row in ROWS if row["type"] in ("target", "impostor")]
    write_lines(tmp_path / "trials", ("{model} {test} {label}".format(**row) for row in rows))
    write_lines(tmp_path / "model2spk", {"{model} {speaker}".format(**row) for row in rows})
    for name, separation in ("baseline", 1), ("mine", 4):
        write_scores(tmp_path / f"{name}.txt", rows, random_scores(rows, separation))
    manual = (Path(__file__).parents[1] / "docs/report.md").read_text()
    result = step(*shlex.split(re.search(r"^steps/report_scores\.sh (.*)", manual, re.MULTILINE)[1]), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"^baseline +mine +-\d.* better", result.stdout, re.MULTILINE)


def test_the_step_fails_in_one_line(made):
    data = made[1].parent
    result = step(data / "key.tsv", data / "nn-none.txt", data / "nn-bussgang.txt")
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and "last argument" in result.stderr


def test_the_step_takes_every_setting(made, tmp_path):
    data = made[1].parent
    distances = write_scores(tmp_path / "distance.txt", ROWS, -SCORES["nn-bussgang"])
    config = ["report:", "  title: overridden", "  lead: [distance]", "  against: {the rest: [nn-none, absent]}"]
    write_lines(tmp_path / "c.yaml", [*config, "  label_prefix: 't:'", "  captions: {results: '50% of $x_1 & y'}"])
    options = "--title 'R&D #1' --credit Us --name distance=L_2 --plot distance --dcf 0.01,10,1 --dcf 0.2,1,3"
    options += f" --lower-is-alike distance --config c.yaml {data}/key.tsv {data}/nn-none.txt {distances} out"
    result, out = step(*shlex.split(options), cwd=tmp_path), tmp_path / "out"
    assert re.search(r"^L_2 has a pooled EER .*: better than the rest \(nn-none", result.stdout, re.MULTILINE)
    latex, det = (out / "tables/results.tex").read_text(), text_of(out / "plots/det.svg")
    assert re.search(
        r"\\caption\{50\\% of \\\$x\\_1 \\& y\. .* R\\&D \\#1\. Synthetic .* Us\.\}\\label\{t:results\}", latex
    )
    assert "L_2" in det and "nn-none" not in det and "nn-none" in latex
    summary = summary_of(out)
    ours, as_similarity = summary["systems"]["distance"], summary_of(made[1])["systems"]["nn-bussgang"]
    assert (ours["eer"], ours["min_dcf"]) == (as_similarity["eer"], as_similarity["min_dcf"])
    assert summary["tdsv_version"] == version("tdsv") and summary["report"]["dcf"][1]["false_accept"] == 3
    kinds = np.array([row["type"] if row["unit"] == "phrase" else "" for row in ROWS])
    targets, impostors = (SCORES["nn-bussgang"][kinds == kind] for kind in ("target", "impostor"))
    costs = [0.2 * np.mean(targets < at) + 0.8 * 3 * np.mean(impostors >= at) for at in targets]
    assert ours["min_dcf_2"] == pytest.approx(min(costs) / 0.2, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--dcf 1,10,1", "not a prior between 0 and 1"),
        ("--plot typo", "no system is called 'typo'"),
        ("--config c.yaml", "c.yaml:2: report.titel: no such setting"),
    ],
)
def test_a_mistaken_setting_is_refused(tmp_path, options, cause):
    write_lines(tmp_path / "c.yaml", ["report:", "  titel: x"])
    result = step(*options.split(), "trials", "scores", "out", cwd=tmp_path)
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and cause in result.stderr


@pytest.mark.parametrize(("scores", "warned"), [([0, 1, 0, 1], True), ([FLOOR_SCORE, 0, FLOOR_SCORE, 0], False)])
def test_distances_are_pointed_out_and_floors_are_not(tmp_path, scores, warned):
    rows = [trial(model, kind, kind) for model in "ab" for kind in ("target", "impostor")]
    system = SystemScores("s", write_scores(tmp_path / "s", rows, scores))
    evaluation = evaluate(read_key(write_key(tmp_path / "key.tsv", rows)), [system])
    assert evaluation.best.measures["eer"] == 1
    assert any("--lower-is-alike" in line for line in notes.warnings(evaluation)) == warned


def test_the_lead_says_a_loss_too_and_passes_over_supervised_rivals(made):
    data, against = made[1].parent, {"the best": ["hmm-cms-adapt", "nn-bussgang"]}
    systems = [SystemScores(name, data / f"{name}.txt") for name in SCORES]
    evaluation = evaluate(read_key(data / "key.tsv"), systems, 1, ReportSettings(lead=["nn-none"], against=against))
    (sentence,) = lead.sentences(evaluation)
    assert (
        f"worse than the best (nn-bussgang, {summary_of(made[1])['systems']['nn-bussgang']['eer']:.2f} %)" in sentence
    )


@pytest.mark.parametrize("folder", ["helpline/exp/kaldi/report", "helpline/exp/report", "exp/helpline/report"])
def test_the_title_is_never_a_corpus_layout(tmp_path, folder):
    assert ReportSettings().titled_after(tmp_path / folder).title == "helpline"


def test_lines_differ_without_their_colours():
    assert len({(style["linestyle"], style["marker"]) for style in map(line_style, range(40))}) == 40


@needs_peer_scores
def test_the_peers_known_figures(tmp_path):
    path = PEER_SCORES / "kaldi-gmm-ubm-snorm.txt"
    rows = []
    for model, test, _ in map(str.split, path.read_text().splitlines()):
        speaker, talker = model.split("-")[0], test.split("-")[0]
        rows.append(
            trial(model, test, "target" if speaker == talker else "impostor", speaker=speaker, test_speaker=talker)
        )
    write_report(read_key(write_key(tmp_path / "key.tsv", rows)), [SystemScores("peer", path)], tmp_path, None)
    peer = summary_of(tmp_path)["systems"]["peer"]
    assert (round(peer["eer"], 2), round(peer["mean_speaker_eer"], 2)) == (6.00, 3.70)
    assert peer["eer_interval"] == pytest.approx([3.4, 7.8], abs=0.4)
