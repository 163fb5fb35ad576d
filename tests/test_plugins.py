"""A researcher's usual mistakes. In each plugin, `# here` marks the line that the error must name."""

import re
import textwrap

import numpy as np
import pytest
from made_speech import Speaker, random_models

from tdsv.checks import Check
from tdsv.compensation import Compensation
from tdsv.errors import TdsvError, Unscorable
from tdsv.features import FrontEnd
from tdsv.formats.container import pack, unpack
from tdsv.methods import load_plugins
from tdsv.recipe.config import load_config
from tdsv.verifiers import Verifier
from tdsv.verifiers.phrase_hmm import PhraseHmm

HEAD = """\
import numpy as np
from tdsv.checks import Check
from tdsv.compensation import Compensation
from tdsv.errors import Unscorable
from tdsv.features import FrontEnd
from tdsv.verifiers import Verifier
"""
METHODS = {
    Verifier: {
        "prepare(self, take)": "return {'mean': take.speech.mean(axis=0)}",
        "enrol(self, probes)": "return probes[0]",
        "score(self, panel, rows, probe)": "return [panel[row]['mean'] @ probe['mean'] for row in rows]",
    },
    Check: {"prepare(self, found)": "return {}", "score(self, panel, rows, probe, parts)": "return rows * 0"},
    FrontEnd: {"compute(self, samples)": "return samples.reshape(-1, 80)"},
    Compensation: {"apply(self, take)": "return take"},
}
FIT, COMPUTE, APPLY = "fit(self, training)", "compute(self, samples)", "apply(self, take)"
PREPARE, ENROL, SCORE = METHODS[Verifier]
SAMPLES = np.random.default_rng(0).normal(0, 0.1, 8000)


@pytest.fixture(autouse=True)
def own_registers(monkeypatch):
    for kind in METHODS:
        monkeypatch.setattr(kind, "named", dict(kind.named))


@pytest.fixture
def take(rng):
    return Speaker(rng, random_models(rng, size=6), "s").say("ab cd")


def plugin(path, kind, signature=None, body=None):
    """A right plugin but for one method, whose `def` is marked unless its body is."""
    lines = [f"class Mine({kind.__name__}, name='mine'):", "    evidence = 'mine'"]
    for each, code in (METHODS[kind] | ({signature: body} if signature else {})).items():
        mark = "  # here" if each == signature and "# here" not in code else ""
        lines += [f"    def {each}:{mark}", textwrap.indent(code, " " * 8)]
    path.write_text(HEAD + "\n".join(lines))
    return path


def use(path, kind, take):
    load_plugins([path])
    method = kind.find("mine")()
    method.fit([])
    if kind is FrontEnd:
        return method.extract(SAMPLES)
    if kind is Compensation:
        return method.checked(take)
    probe = method.prepare(take)
    model, _ = unpack(pack(method.enrol([probe])))
    return method.score(method.panel([model] * 3), np.array([0, 2]), probe, *[[]] * (kind is Check))


def assert_points_at(error, path, cause):
    (line,) = (number for number, text in enumerate(path.read_text().splitlines(), 1) if "# here" in text)
    assert re.fullmatch(f"{re.escape(str(path))}:{line}: {cause}.*", str(error.value))


@pytest.mark.parametrize(
    ("kind", "signature", "body", "cause"),
    [
        (Verifier, PREPARE, "return take.speech", r"its result is an array of float32 with shape \(\d+, 6\); it must"),
        (Verifier, PREPARE, "return [take.speech]", "its result is a value of type list"),
        (Verifier, PREPARE, "return {'take': take}", "'take' in its result is a value of type Take"),
        (Verifier, PREPARE, "return {'words': np.array(['a'])}", "'words' in its result is an array of <U1"),
        (Verifier, PREPARE, "return {0: take.speech}", "its result has the key 0"),
        (Verifier, PREPARE, "x = 1\nreturn take.frames  # here", "AttributeError: 'Take' object has no attribute"),
        (Verifier, PREPARE, "return np.stack([])  # here", "ValueError: need at least one array"),
        (Verifier, PREPARE, "raise ValueError('two\\nlines')  # here", "ValueError: two lines"),
        (Verifier, PREPARE, "return self._mean  # here", "AttributeError: .* only settings and self.state are kept"),
        (Verifier, ENROL, "return 1.5", "its result is a value of type float"),
        (Verifier, ENROL, "self.model = probes", "its result is None"),
        (Verifier, ENROL, "return {}", "its result is an empty dict"),
        (Verifier, ENROL, "return {'all': np.array(probes)}", "'all' in its result is an array of object"),
        (Verifier, ENROL, "return {'all': [np.ones(2), np.ones(3)]}", "'all' in its result holds arrays of different"),
        (Verifier, SCORE, "return 0.5", r"gave one number, where shape \(2,\) is needed"),
        (Verifier, SCORE, "return np.zeros(len(panel))", r"gave shape \(3,\), where shape \(2,\)"),
        (Verifier, SCORE, "return np.zeros((len(rows), 1))", r"gave shape \(2, 1\)"),
        (Verifier, "score(self, model, probe)", "return 0", "TypeError: .* takes 3 positional arguments"),
        (Verifier, FIT, "self.mean = np.ones(6)", r'set self.mean, which is lost .* self.state\["mean"\]'),
        (Verifier, FIT, "self._mean = np.ones(6)", "set self._mean"),
        (Verifier, FIT, "self.state['pca'] = object()", "'pca' in self.state is a value of type object"),
        (Verifier, "__init__(self)", "self.size = 3", "never set up `state`"),
        (Check, "prepare(self, found)", "return True", "its result is a value of type bool"),
        (Check, "score(self, panel, rows, probe, parts)", "return 0", "gave one number"),
        (FrontEnd, COMPUTE, "return samples.reshape(-1, 80).T", r"gave features of shape \(80, 100\), where \[100 fr"),
        (FrontEnd, COMPUTE, "return samples[::80]", r"gave features of shape \(100,\)"),
        (FrontEnd, COMPUTE, "return np.full((100, 2), -np.inf)", "gave NaN or infinite features"),
        (FrontEnd, FIT, "self.step_ms = 20", "set self.step_ms"),
        (Compensation, APPLY, "return take.features", "its result is an array .* return take.with_features"),
        (Compensation, APPLY, "return take.with_features(take.speech[1:])", "gave features of shape"),
        (Compensation, APPLY, "open('/no/such/weights')  # here", "FileNotFoundError"),
    ],
)
def test_a_mistake_in_a_method(tmp_path, take, kind, signature, body, cause):
    path = plugin(tmp_path / "mine.py", kind, signature, body)
    with pytest.raises(TdsvError) as error:
        use(path, kind, take)
    assert_points_at(error, path, f"Mine.{signature.partition('(')[0]}: {cause}")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:  # here", "SyntaxError: "),
        ("import no_such_library  # here", "ModuleNotFoundError: No module named 'no_such_library'"),
        ("class Mine(Verifier, name='mine'):  # here\n    sizes: list = []", "ValueError: mutable default"),
        ("class Mine(FrontEnd):  # here\n    pass", r'Mine has no name .* class Mine\(FrontEnd, name="..."\)'),
        ("class Mine(FrontEnd):  # here\n    name = 'mine'", "Mine has no name"),
        ("class Mine(Compensation, name='mine'):  # here\n    pass", r"Mine must define apply\(self, take\)"),
        ("class Mine(Verifier, name='mine'):  # here\n    prepare = enroll = score = id", "Mine must define enrol"),
        ("class Mine(Check, name='mine'):  # here\n    evidence, prepare = 'x', id", "Mine must define score"),
    ],
)
def test_a_mistake_in_the_file(tmp_path, source, cause):
    path = tmp_path / "mine.py"
    path.write_text(HEAD + source)
    with pytest.raises(TdsvError) as error:
        load_plugins([path])
    assert_points_at(error, path, cause)


def test_a_forgotten_entry_is_spelt_out(tmp_path):
    path, config = plugin(tmp_path / "mine.py", Verifier), tmp_path / "mine.yaml"
    config.write_text(f"plugins: [{path}]\nsystems:\n  mine: {{like: hmm-cms, parts: {{main: {{verifier: mine}}}}}}")
    with pytest.raises(TdsvError, match=r"yaml:3: .*mine\.py:7 defines .* add `verifiers: {mine: {type: mine}}`"):
        load_config(config)


def test_plain_numbers_and_caches_are_no_mistake(tmp_path, take):
    path = plugin(tmp_path / "mine.py", Verifier, FIT, "self.state['count'] = 3\nself._session = object()")
    path.write_text(path.read_text().replace("return probes[0]", "return probes[0] | {'takes': len(probes)}"))
    np.testing.assert_allclose(use(path, Verifier, take), [np.sum(take.speech.mean(axis=0) ** 2)] * 2, rtol=1e-6)


@pytest.mark.parametrize(("count", "first", "last"), [(98, [0, 0, 1], 97), (100, [0, 1, 2], 99), (101, [0, 1, 2], 99)])
def test_another_librarys_framing_is_evened_out(tmp_path, take, count, first, last):
    path = plugin(tmp_path / "mine.py", FrontEnd, COMPUTE, f"return np.arange({count})[:, None]")
    (frames,) = use(path, FrontEnd, take).T
    assert (len(frames), frames[:3].tolist(), frames[-1]) == (100, first, last)


def test_giving_up_on_an_utterance_passes_through(tmp_path, take):
    with pytest.raises(Unscorable, match=r"^too noisy$"):
        use(plugin(tmp_path / "mine.py", Verifier, PREPARE, "raise Unscorable('too noisy')"), Verifier, take)


def test_built_in_code_is_not_wrapped(tmp_path):
    path, score = tmp_path / "mine.py", PhraseHmm.score
    path.write_text("from tdsv.verifiers.phrase_hmm import PhraseHmm\nclass Mine(PhraseHmm, name='mine'): pass")
    load_plugins([path])
    assert Verifier.find("mine").score is PhraseHmm.score is score
