import os
import re
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pal.base.errors import UsageError
from pal.base.home import pal_home
from pal.documents.archive import unpack
from pal.documents.formats import DocumentError
from support.driver import posix_only


@pytest.fixture
def zip_of(tmp_path, zipped):
    def write(members):
        path = tmp_path / "My app (1).zip"
        path.write_bytes(zipped(members))
        return path

    return write


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def entry(name, mode=stat.S_IFREG | 0o644):
    """ZipInfo's constructor would tidy the name."""
    member = zipfile.ZipInfo()
    member.filename, member.external_attr = name, mode << 16
    return member


def patch_last_header(path, offset, value):
    data = bytearray(path.read_bytes())
    start = data.rindex(b"PK\x01\x02") + offset
    data[start : start + len(value)] = value
    path.write_bytes(data)


def test_a_zip_is_unpacked_once_without_its_top_folder(zip_of):
    members = {"app/": "", "app/src/é.py": "x = 1\n", "app/a.pdf": b"%PDF\0", "app/wide.txt": "hi".encode("utf-16")}
    path = zip_of(members | {"__MACOSX/app/._a": b"\0", "app/logo.png": b"\x89PNG\0\0\0\r"})

    first = unpack(path)
    (first.folder / "src" / "é.py").write_text("edited")

    assert first.folder.parent == pal_home() / "projects"
    assert re.fullmatch(r"My-app-1-[0-9a-f]{12}", first.folder.name)
    assert files_in(first.folder) == ["a.pdf", "src/é.py", "wide.txt"]
    assert first.skipped == ["__MACOSX (git or macOS metadata)", "app/logo.png (binary)"]
    assert unpack(path) == first
    assert (first.folder / "src" / "é.py").read_text() == "edited"
    assert unpack(zip_of(members)).folder != first.folder


@pytest.mark.parametrize("names", [["a.py"], ["src/a.py", "tests/b.py"], ["a.py", "src/b.py"]])
def test_other_layouts_are_kept(zip_of, names):
    assert files_in(unpack(zip_of(dict.fromkeys(names, "x"))).folder) == names


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (entry("../out.py"), "outside"),
        (entry("a/../../out.py"), "outside"),
        (entry("C:/out.py"), "outside"),
        (entry("..\\out.py"), "outside"),
        (entry("link", stat.S_IFLNK | 0o777), "a link"),
        (entry(".git/config"), "git"),
        (entry("sub/.GIT./hooks/pre-commit"), "git"),
        (entry("sub/.g\u200cit"), "git"),
        (entry("a/C:b"), "unsafe name"),
        (entry("\x1b[2J"), "unsafe name"),
        (entry("./main.py"), "taken"),
        (entry("main.py/inner.py"), "taken"),
    ],
    ids=lambda value: getattr(value, "filename", value),
)
def test_unsafe_members_are_skipped_and_reported(zip_of, tmp_path, member, reason):
    unpacked = unpack(zip_of({"main.py": "kept", member: "main.py"}))

    assert files_in(unpacked.folder) == ["main.py"]
    assert (unpacked.folder / "main.py").read_text() == "kept"
    assert [reason in line and "\x1b" not in line for line in unpacked.skipped] == [True]
    assert not list(tmp_path.rglob("out.py"))


def test_absolute_paths_and_encrypted_members_are_skipped(zip_of, tmp_path):
    path = zip_of({"main.py": "x", entry((tmp_path / "out.py").as_posix()): "x", "secret.py": "x"})
    patch_last_header(path, 8, b"\x01")

    unpacked = unpack(path)

    assert files_in(unpacked.folder) == ["main.py"]
    assert unpacked.skipped[1] == "secret.py (encrypted)"
    assert not (tmp_path / "out.py").exists()


@posix_only
def test_a_script_stays_executable_but_gains_no_other_rights(zip_of):
    script = unpack(zip_of({entry("run.sh", stat.S_IFREG | 0o4777): "echo"})).folder / "run.sh"

    assert os.access(script, os.X_OK)
    assert not script.stat().st_mode & stat.S_ISUID


def test_real_bytes_count_whatever_the_header_says(zip_of, monkeypatch):
    monkeypatch.setattr("pal.documents.zips.MAX_UNPACKED_BYTES", 2**20)
    path = zip_of({"main.py": "x", "big.txt": "a" * 2**22})
    patch_last_header(path, 24, (10).to_bytes(4, "little"))

    with pytest.raises(DocumentError, match="over 1 MB of unpacked content"):
        unpack(path)
    assert list((pal_home() / "projects").iterdir()) == []


def test_refusals(zip_of, tmp_path, monkeypatch):
    monkeypatch.setattr("pal.documents.zips.MAX_MEMBERS", 5)
    for members, cause in [
        ({"a/" * 41 + "deep.py": "x"}, "over 40 levels of folders"),
        (dict.fromkeys("abcdef", "x"), "over 5 members"),
        ({"a.bin": b"\0\1\2\3"}, r"nothing that Pal can use: a\.bin \(binary\)"),
    ]:
        with pytest.raises(DocumentError, match=cause):
            unpack(zip_of(members))
    half = zip_of({"main.py": "x"})
    half.write_bytes(half.read_bytes()[:50])
    with pytest.raises(DocumentError, match="cut short"):
        unpack(half)
    with pytest.raises(UsageError, match="no zip file"):
        unpack(tmp_path / "gone.zip")


def test_unpacking_at_the_same_time(zip_of):
    path = zip_of({f"{number}.py": "x" for number in range(200)})

    with ThreadPoolExecutor(4) as threads:
        [folder] = {unpacked.folder for unpacked in threads.map(unpack, [path] * 4)}

    assert len(files_in(folder)) == 200
    assert [child for child in folder.parent.iterdir() if child.is_dir()] == [folder]
