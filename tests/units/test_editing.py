"""Matching an edit, and keeping every other byte."""

import random

import pytest

from pal.base.errors import PalError
from pal.base.text import decode
from pal.changes.replace import replace_once
from pal.changes.splice import splice


def edit(data, old, new):
    file = decode(data, "f")
    return splice(file, replace_once(file.text, old, new, "f"), "f")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# naïve café — 5 €\n", "cp1252"),
        ("# Größe für Straßen\n", "cp1252"),
        ("# 日本語のコメントです。表示を確認してください。\n", "cp932"),
        ("# Проверка кодировки файла, где есть русский текст\n", "cp1251"),
        ("# coding: iso-8859-2\n# żółć\n", "iso-8859-2"),
        ("x = '😀'\n", "utf-8-sig"),
        ("x = '😀'\n", "utf-16"),
        ("x = 'é'\n", "utf-16-be"),
        ("x = '😀'\n", "utf-32"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_like_a_clean_one_and_keeps_its_form(text, encoding, ending):
    def saved(content):
        return content.replace("\n", ending).encode(encoding)

    assert decode(saved(text + "a = 1\n"), "f").text == text + "a = 1\n"
    assert edit(saved(text + "a = 1\n"), "a = 1", "a = 2\nb = 3") == saved(text + "a = 2\nb = 3\n")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc", "A\nb\nC\nC2", b"A\r\nb\nC\r\nC2\r\nd\n"),
        (b"s = 'x\ry'\nb\n", "b", "c", b"s = 'x\ry'\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\n\n", "a", "b", b"b\n\n"),
        (b"\xc3\xa9\xc3\xa9 \xff a\n", "\ufffd a", "\ufffd b", b"\xc3\xa9\xc3\xa9 \xff b\n"),
        (b"all:\n\tcc a\n\tcc b\n", "    cc a\n    cc b", "    cc a\n    cc c", b"all:\n\tcc a\n\tcc c\n"),
        (b"f {\n\tx\n}\n", "f {\n    x\n}", "f {\n    if {\n        x\n    }\n}", b"f {\n\tif {\n\t\tx\n\t}\n}\n"),
        (
            b"class A:\n    def f():\n        x\n",
            "def f():\n    x",
            "def f():\n    y",
            b"class A:\n    def f():\n        y\n",
        ),
        (b"def f():\n    x\n", "x", "w\nx", b"def f():\n    w\n    x\n"),
        (b"def f():\n    x\n", "x", "w\n    x", b"def f():\n    w\n    x\n"),
        (b"a  \nb\nc\n", "a\nb\n", "", b"c\n"),
    ],
)
def test_edits(before, old, new, after):
    assert edit(before, old, new) == after


@pytest.mark.parametrize(
    ("before", "old", "new", "why"),
    [
        (b"aaa\n", "aa", "b", "more than once"),
        (b"\ta\n\tb\n  a\n  b\n", "a\nb", "c", "at lines 1, 3"),
        (b"if a:\n    b\nc\n", "if a:\n  b\n  c", "d", "different nesting"),
        (b"caf\xe9\n", "caf", "\u65e5", "cp1252, which cannot hold"),
        (b"a\n", " ", "b", "empty"),
    ],
)
def test_refusals(before, old, new, why):
    with pytest.raises(PalError, match=why):
        edit(before, old, new)


def test_bytes_outside_the_edited_line_never_change():
    chance = random.Random(1)
    for _ in range(500):
        noise = [b"x", b" ", b"\t", b"\xe9", b"\xc3\xa9", b"\x81", b"\x87\x90", b"\x0c", b"\r\n", b"\n", b"\r "]
        head, tail = (b"".join(chance.choices(noise, k=chance.randrange(30))) for _ in range(2))

        assert edit(head + b"\nOLD\n" + tail, "OLD", "NEW") == head + b"\nNEW\n" + tail
