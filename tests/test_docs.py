"""The manual's examples run as printed. A block that starts with `# NAME` is a file; an `sh` block is run."""

import importlib
import re
import shutil
import sys
from functools import reduce

import kaldiio
import pytest
from callers import PHRASE, say, wav
from recipes import ENVIRONMENT, ROOT, Recipe, shell

from tdsv.corpus.datadir import read_data_dir
from tdsv.features import Cepstra
from tdsv.methods import Method

pytestmark = pytest.mark.xdist_group("docs")


def matches(pattern, text, flags=0):
    found = re.findall(pattern, text, flags)
    assert found, f"nothing matches {pattern}"
    return found


def run_examples(page, directory, heading="", **variables):
    text = (ROOT / page).read_text().partition(heading)[2].split("\n## ")[0] if heading else (ROOT / page).read_text()
    output = ""
    for language, body in matches(r"```(sh|python|yaml)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            output += shell(directory, "bash", "-ec", body, environment=ENVIRONMENT | variables).stdout
        else:
            path = directory / body.split()[1]
            path.parent.mkdir(exist_ok=True)
            path.write_text(body)
    return output


@pytest.fixture
def recordings(tmp_path):
    for name, take in ("ann1", 0), ("ann2", 2), ("ann3", 4), ("call", 3), ("another-call", 5):
        wav(tmp_path, say(take), f"{name}.wav")
    for number, digits in enumerate(["01234", "56789", "97531", "86420"]):
        wav(tmp_path, say(number, digits), f"bo{number + 1}.wav")
    return tmp_path


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return Recipe(tmp_path_factory.mktemp("docs") / "recipe")


def test_the_readme(recordings):
    assert "accept ann" in run_examples("README.md", recordings)


def test_the_api_page(recordings):
    printed = run_examples("docs/api.md", recordings)
    assert re.search(r'"accept".*^accept ann.*^\d( \d){5}$', printed, re.DOTALL | re.MULTILINE)
    assert shell(recordings, sys.executable, "example.py").stdout.startswith("accept match")
    assert shell(recordings, sys.executable, "stream.py").stdout == "accept\n"
    assert shell(recordings, sys.executable, "enrolment.py").stdout == f"kept 1\nreplay 1\nkept 2\nkept 3\n{PHRASE}\n"
    assert shell(recordings, sys.executable, "ticket.py").stdout == "done accept\n"


def test_the_store_page(recordings):
    printed = run_examples("docs/store.md", recordings)
    assert re.search(r"imported 1 speaker\n.*\tann\tenrol.*\tann\texport.*would erase 0", printed, re.DOTALL)


def test_the_api_page_has_every_code_of_the_service():
    source = "".join(path.read_text() for path in (ROOT / "tdsv/service").rglob("*.py"))
    codes = set(re.findall(r'code="(\w+)"', source))
    assert len(codes) > 15
    assert codes <= set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text().partition("### Codes")[2]))


def test_the_stages_page(recipe):
    assert "Error rates" in run_examples("docs/stages.md", recipe.directory)


def test_a_new_compensation_ends_with_its_paired_comparison(recipe):
    output = run_examples("docs/extending.md", recipe.directory, "## A new method")
    assert re.search(r"hmm-cms +hmm-variance", output)
    assert (recipe.scores("hmm-variance") != recipe.scores("hmm-cms")).all()


def test_a_new_check_refuses_with_its_code(recipe, recordings):
    run_examples("docs/extending.md", recipe.directory, "## A new check")
    script = """
import dataclasses, pathlib, sys, tdsv
from tdsv.recipe.config import load_config
from tdsv.system import BUNDLED_MODEL, System

config, bundled, folder = load_config(pathlib.Path("duration.yaml")), System.load(BUNDLED_MODEL), sys.argv[1]
check = config.checks_of(config.system("brisk"))[-1]
for name, each in ("as-printed", check), ("strict", dataclasses.replace(check, longest=0.1)):
    dataclasses.replace(bundled, checks=[*bundled.checks, each]).save(pathlib.Path(folder, name))
    enrolment = tdsv.Voices(f"{folder}/store", f"{folder}/{name}").enrolment("ann", sys.argv[2])
    print(enrolment.add(f"{folder}/ann1.wav").code)
"""
    assert shell(recipe.directory, sys.executable, "-c", script, recordings, PHRASE).stdout == "kept\ntoo_slow\n"


def test_the_steps_run_in_a_kaldi_recipe(recipe, tmp_path):
    recipe.run("--stop-stage", "0")
    for part in ("train", "enroll", "test"):
        data = shutil.copytree(recipe.directory / "data/demo" / part, tmp_path / "data" / part)
        if shutil.which("compute-mfcc-feats"):
            extract = "compute-mfcc-feats --sample-frequency=8000 scp:wav.scp ark:-"
            shell(data, "bash", "-ec", f"{extract} | copy-feats --compress ark:- ark,scp:$PWD/feats.ark,feats.scp")
        else:
            features = {each.id: Cepstra().extract(each.load()) for each in read_data_dir(data)}
            kaldiio.save_ark(str(data / "feats.ark"), features, str(data / "feats.scp"), compression_method=1)
    output = run_examples("docs/extending.md", tmp_path, "## The steps in another recipe", TDSV=str(recipe.directory))
    (eer, *_) = matches(r"hmm-kaldi +([\d.]+)", output)
    assert float(eer) < 20


def test_the_methods_page_names_real_functions():
    text = (ROOT / "docs/methods.md").read_text()
    for package, module, rest in matches(r"`(compensation|verifiers|features|recipe)\.(\w+)\.([\w.]+)`", text):
        assert callable(reduce(getattr, rest.split("."), importlib.import_module(f"tdsv.{package}.{module}")))


def test_the_methods_page_has_every_setting():
    importlib.import_module("tdsv.system")  # and with it every method
    table = (ROOT / "docs/methods.md").read_text().partition("## Settings")[2]
    expected = {}
    for kind in Method.__subclasses__():
        for name, method in kind.named.items():
            if not method.__module__.startswith("tdsv."):  # another test's plugin
                continue
            if settings := (method(scp="required") if name == "kaldi" else method()).settings():
                expected[name] = ", ".join(f"`{key}` {str(value).lower()}" for key, value in settings.items())
    assert dict(matches(r"^\| `([\w-]+)` \| (`.*) \|$", table, re.MULTILINE)) == expected


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert len(links) > 30
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name}: {link}"
        if anchor:
            headings = matches(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name}: {link}"
