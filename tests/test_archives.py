import pickle
import shutil

import kaldiio
import numpy as np
import pytest

from tdsv.corpus.archives import Archive, ArkWriter
from tdsv.errors import InputError, TdsvError

RNG = np.random.default_rng(0)
MATRICES = {f"m{rows}": RNG.normal(size=(rows, 5)).astype(np.float32) for rows in (1, 3, 400)}
ENTRIES = MATRICES | {
    "strided": MATRICES["m400"][::2].T,
    "vecteur-é": np.float32([0, 1.5, -2]),
    "alignment": np.int32([3, 3, -1, 70000]),
}


def written(path, entries=ENTRIES):
    with ArkWriter(path) as writer:
        for key, array in entries.items():
            writer.write(key, array)
    return path


def assert_holds(archive, entries, tolerance=0.0):
    assert list(archive) == list(entries)
    for key, array in entries.items():
        assert (archive[key].dtype, archive[key].shape) == (array.dtype, array.shape)
        np.testing.assert_allclose(archive[key], array, atol=tolerance, rtol=0)


def test_what_we_write_is_read_by_us_and_by_kaldiio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path.relative_to(tmp_path) / "with space/a.ark")
    monkeypatch.chdir("/")
    scp = tmp_path / "with space/a.scp"
    for archive in (Archive(scp), Archive(scp.with_suffix(".ark")), kaldiio.load_scp(str(scp))):
        assert_holds(archive, ENTRIES)
    assert Archive(scp)["m3"].flags.writeable


def test_empty_entries_do_not_hide_the_next(tmp_path):
    entries = {"m": np.zeros((0, 0), np.float32), "v": np.float32([]), "i": np.int32([]), "last": np.int32([1])}
    assert_holds(Archive(written(tmp_path / "a.ark", entries)), entries)


@pytest.mark.parametrize("style", [{"text": True}, *({"compression_method": method} for method in (1, 2, 3, 5)), {}])
def test_text_compressed_and_double_matrices(tmp_path, style):
    doubles = {key: array.astype(np.float64) for key, array in MATRICES.items()}
    kaldiio.save_ark(str(tmp_path / "a.ark"), doubles, scp=str(tmp_path / "a.scp"), **style)
    for name in ("a.ark", "a.scp"):
        assert_holds(Archive(tmp_path / name), MATRICES, 0.04 if "compression_method" in style else 1e-6)


def test_an_empty_compressed_matrix_as_kaldi_writes_it(tmp_path):
    (tmp_path / "a.ark").write_bytes(b"none \0BCM " + bytes(20) + b"next 7\n")
    assert_holds(Archive(tmp_path / "a.ark"), {"none": np.zeros((0, 0), np.float32), "next": np.int32([7])})


def test_text_vectors_and_alignments(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"v  [ 0 1.5 ]\r\nali 4 4 7 \r\nnone \nm  [\n 1 2 \n 3 4 ]")
    expected = {"v": np.float32([0, 1.5]), "ali": np.int32([4, 4, 7]), "none": np.int32([])}
    assert_holds(Archive(tmp_path / "a.txt"), expected | {"m": np.float32([[1, 2], [3, 4]])})


def test_an_scp_is_read_from_anywhere_and_after_a_move(tmp_path):
    scp = written(tmp_path / "recipe/mfcc/a.ark").with_suffix(".scp")
    (relative := tmp_path / "recipe/data/train/feats.scp").parent.mkdir(parents=True)
    relative.write_text(scp.read_text().replace(f"{tmp_path}/recipe/", ""))
    assert_holds(Archive(relative), ENTRIES)
    shutil.move(scp.parent, tmp_path / "moved")
    assert_holds(Archive(tmp_path / "moved/a.scp"), ENTRIES)
    with pytest.raises(InputError, match=r"feats.scp:1: mfcc/a.ark does not exist"):
        Archive(relative)


def test_row_and_column_ranges(tmp_path):
    scp = written(tmp_path / "a.ark", {"m": MATRICES["m400"]}).with_suffix(".scp")
    place = scp.read_text().split()[1]
    scp.write_text(f"rows {place}[10:19]\nboth {place}[0:1,2:3]\n")
    assert_holds(Archive(scp), {"rows": MATRICES["m400"][10:20], "both": MATRICES["m400"][:2, 2:4]})


def test_pipes_and_pickles_are_refused_unrun(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "pipe.scp").write_text(f"a touch {tmp_path}/ran |\n")
    with pytest.raises(InputError, match=r"pipe.scp:1: .*commands are not run"):
        Archive(tmp_path / "pipe.scp")
    (tmp_path / "a.ark").write_bytes(b"a PKL" + pickle.dumps(Marker()))
    (tmp_path / "a.scp").write_text("a a.ark:2\n")
    for name in ("a.ark", "a.scp"):
        with pytest.raises(InputError, match="pickles are never loaded"):
            Archive(tmp_path / name)["a"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "form", ["ark:{}.ark", "ark,s,cs:{}.ark", "scp:{}.list", "ark:gzip <{}.ark | gunzip -c |", "scp:cat {}.scp |"]
)
def test_kaldis_specifiers(tmp_path, form):
    shutil.copy(written(tmp_path / "a.ark").with_suffix(".scp"), tmp_path / "a.list")
    assert_holds(Archive(form.format(tmp_path / "a")), ENTRIES)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("ark:(cat a.ark; echo oops >&2; exit 3) | cat |", "status 3: oops"),
        ("ark:head -c 500 a.ark |", "^ark:head -c 500 a.ark [|]: the entry for 'm400' is cut short"),
        ("scp:echo 'a touch ran |' |", "commands are not run"),
        ("ark:echo a PKL |", "pickles are never loaded"),
        ("ark,scp:a.ark,a.scp", "one ark or one scp"),
        ("ark,z:a.ark", "not a specifier"),
        ("ark:none.ark", "No such file"),
    ],
)
def test_bad_specifiers(tmp_path, monkeypatch, form, cause):
    monkeypatch.chdir(written(tmp_path / "a.ark").parent)
    with pytest.raises(InputError, match=cause):
        Archive(form)


@pytest.mark.parametrize("kind", [b"FM \4%b\4%b", b"DV \4%b%b", b"\4%b%b", b"CM2 12345678%b%b", b"CM 12345678%b%b"])
@pytest.mark.parametrize("size", [2**31 - 1, -1, 9])
def test_absurd_sizes_are_refused(tmp_path, kind, size):
    packed = size.to_bytes(4, "little", signed=True)
    (tmp_path / "a.ark").write_bytes(b"a \0B" + kind % (packed, packed) + bytes(30))
    with pytest.raises(InputError, match="cut short"):
        Archive(tmp_path / "a.ark")


def test_a_truncated_ark_names_the_entry(tmp_path):
    ark = written(tmp_path / "a.ark")
    ark.write_bytes(ark.read_bytes()[:500])
    archive = Archive(ark.with_suffix(".scp"))
    assert archive["m3"].shape == (3, 5)
    for key in ("m400", "alignment"):
        with pytest.raises(InputError, match=f"'{key}' is cut short"):
            archive[key]


def test_a_failed_write_leaves_the_old_archive(tmp_path):
    ark = written(tmp_path / "a.ark")
    with pytest.raises(TdsvError, match="one word"):
        written(ark, {"fine": np.int32([1]), "two words": np.int32([2])})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ark", "a.scp"]
    assert_holds(Archive(tmp_path / "a.scp"), ENTRIES)


def test_a_pickled_archive_opens_its_own_files(tmp_path):
    archive = Archive(written(tmp_path / "a.ark"))
    copy = pickle.loads(pickle.dumps(archive))
    archive.close()
    assert_holds(copy, ENTRIES)
