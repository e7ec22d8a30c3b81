import subprocess
import sys

import pytest

from pal.base import workers
from pal.changes import syntax
from pal.changes.syntax import new_syntax_errors
from pal.index.languages import LANGUAGES, language_of


def lines(path, after, before=None):
    return [problem.line for problem in new_syntax_errors(path, before, after)]


# A valid file, and what to drop from it to break it.
PROGRAMS = [
    ("a.py", "x = 1\ny = f(2)\n", ")"),
    ("a.js", "const a = <p>it's {b}</p>;\nf(2);\n", ")"),
    ("a.ts", "let a: number = 1;\nf(2);\n", ")"),
    ("a.tsx", "const a = <p>{b}</p>;\nf(2);\n", ")"),
    ("a.go", "package a\nvar x = f(2)\ntype T struct{}", ")"),
    ("a.rs", "fn f<'a>(x: &'a str) {\n    g([2]);\n}\n", "]"),
    ("A.java", "class A {\n  int x = 2;\n}\n", ";"),
    ("a.kt", "val a = 1\nval b = f(2)\n", ")"),
    ("a.c", "int f(void) {\n  return 2;\n}\n", ";"),
    ("a.cpp", "int f() {\n  return a[2];\n}\n", "]"),
    ("a.cs", "class A {\n  int x = 2;\n}\n", ";"),
    ("a.rb", "a = 1\nf(2)\n", ")"),
    ("a.php", "<?php\nf(2);\n", ")"),
    ("a.swift", 'let a = "\\(b)"\nf([2])\n', "]"),
    ("a.scala", "object A {\n  f(2)\n}\n", ")"),
    ("a.lua", "local a = 1\nf(2)\n", ")"),
    ("a.sh", "a=1\nb=$(ls)\n", ")"),
    ("a.json", '{\n"a": 1\n}', ":"),
    ("a.jsonl", '{}\n{"a": 1}\n\n', ":"),
    ("a.ipynb", '{\n"cells": []}', ":"),
    ("tsconfig.base.json", '{ // why\n"a": [1,],\n}', ":"),
    ("a.yaml", "a: 1\nb: {c: [2]}\n", "]"),
    ("a.toml", "a = 1\n[b]\n", "]"),
]


@pytest.mark.parametrize(("path", "text", "dropped"), PROGRAMS)
def test_a_dropped_character_is_reported_on_its_line(path, text, dropped):
    broken = text.replace(dropped, "", 1)

    assert lines(path, text) == []
    assert lines(path, broken)[:1] == lines(path, broken, text)[:1] == [2]
    assert lines(path, text, broken) == []
    assert lines(path, "\n\n" + broken, broken) == []


def test_every_grammar_has_a_program():
    assert {language_of(path) for path, _, _ in PROGRAMS} >= set(LANGUAGES)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f[T: (int, str) = int,\n  *Ts, **P](x: T): ...\nclass A[T](B[T]): ..."),
        ("a.py", "type X = int\ntype Y[T] = list[T]\ntype = 1\ntype(x)\ntype[int]"),
        ("a.py", 'f"{a["b"]!r:>{w}} {"\\n".join(c)} {f"{d=}"} {{}} {e:#x} \\N{DASH}"'),
        ("a.py", 'x = f"{a  # why\n}" "b"'),
        ("a.py", 't"{a}"\nrt"\\d{a}"'),
        ("a.py", "try: ...\nexcept A, b.B: ...\nlazy import json\nx = [*a for a in b]"),
        ("a.py", "x = '\\d'\nassert (x is 1, 'warns')"),
        ("a.py", "x = '\ud800'"),
        (".vscode/settings.json", '{"url": "http://a/*", /* b */ "c": 1,}'),
        (".eslintrc.json", "// nothing yet\n"),
        ("a.json", "1" * 5000),
        ("a.yml", "a: !Ref b\nc: &x [1]\nd: *x\n---\n!!python/object/apply:os.abort []\n"),
        ("templates/a.yaml", "{{- if .Values.a }}\na: {{ .Values.a }}\n{{- end }}\n"),
        ("a.yaml", "image: {{ name }}:{{ tag }}\n"),
        ("{{cookiecutter.name}}/a.py", "import {{ cookiecutter.name }}"),
        ("a.h", "@interface A : NSObject\n- (void)run:(int)a;\n@end\n"),
        ("a.h", '#ifdef __cplusplus\nextern "C" {\n#endif\nAPI int f(int new) PURE;\n#ifdef __cplusplus\n}\n#endif\n'),
        ("a.c", "void f(void) {\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n  each(x, y) {\n  }\n}\n"),
        ("a.cs", "class A\n#if B\n : B\n#else\n : C\n#endif\n{ }\n"),
        ("a.ts", "interface A {\n  id?: string\n  in?: string\n  in2?: import('b').C[]\n}\nexport type * from 'd'\n"),
        ("a.ts", "interface A<in out T> {}\n"),
        ("a.tsx", "const a = <p>Q&A, this & that</p>\n"),
        ("a.js", "// @flow\nfunction f(a: number) {}\n"),
        ("a.go", "package a\nvar p = new(f(1))\n"),
        ("a.swift", "let a = Result.success(())\n"),
        ("a.kt", "fun f() {\n  val in1 = g()\n  in1.close()\n}\n"),
        ("notes.txt", "((("),
    ],
)
@pytest.mark.filterwarnings("error")
def test_valid_files_raise_no_alarm(path, text):
    assert new_syntax_errors(path, None, text) == []


@pytest.mark.parametrize(
    ("path", "text", "line", "words"),
    [
        ("a.py", "if a:\nb\n", 2, "indented"),
        ("a.py", "a\nreturn 1\n", 2, "outside function"),
        ("a.py", "type X = int\ndef f[\n T]():\n  f'{a['b']}'\n    c\n", 5, "indent"),
        ("a.py", "a\nf'{a b}'\n", None, ""),
        ("a.py", "a\nf'{a} }'\n", 2, "}"),
        ("a.py", "a\nprint 'b'\n", 2, "print"),
        ("a.py", "a\n\0", 2, "null"),
        ("package.json", '{\n"a": 1,\n}', 2, "comma"),
        ("package.json", "{\n// a\n}", 2, "comments"),
        ("a.yml", "a: 1\nb: *c\n", 2, "anchor"),
        ("a.yml", "a: '{{ b }}'\n  c: 1\n", 2, "expected"),
        ("a.yml", "a: 1\nb: \x01\n", 2, "control"),
        ("a.toml", "a = 1\na = 2\n", 2, "overwrite"),
        ("a.go", "package a\nfunc f() {\n\tif a {\n\t\tb()\n}\n", 3, "never closed"),
        ("a.c", "int f(void) {\n  int a = ;\n}\n", 2, ""),
        ("a.c", 'int f(void) {\n  g("a);\n}\n', 2, "string"),
    ],
)
def test_an_error_has_a_line_and_a_reason(path, text, line, words):
    [problem] = new_syntax_errors(path, None, text)

    assert (problem.kind, problem.line) == ("syntax", line or problem.line)
    assert words in problem.message


PYTHON = "a = = 1\nb = 2\nc = 3\nd = 4\ne = 5\n"
JSON = '{\n"a": 1\n"b": 2,\n"c": 3,\n"d": 4,\n"e": 5\n}\n'
JAVA = "class A {\n  int a = 1\n  void b() {}\n  void c() {}\n  int d = 4;\n}\n"


@pytest.mark.parametrize(
    ("path", "before", "old", "new", "expected"),
    [
        ("a.py", PYTHON, "d = 4", "d = 40", []),
        ("a.py", PYTHON, "= = 1", "= = 10", []),
        ("a.py", PYTHON, "d = 4", "d = = 4", [4]),
        ("a.py", PYTHON, "a = = 1", "return\na = = 1\nif b", [3]),
        ("a.py", PYTHON + "f f\n", "= = 1", "= 1", []),
        ("a.py", PYTHON[8:] + "f f\n", "b = 2", "b b", [1]),
        ("a.json", JSON, '"d": 4', '"d": 40', []),
        ("a.json", JSON, '"d": 4', '"d" 4', [5]),
        ("a.json", '{ // why\n"a": 1\n}', "1", "1 // more", []),
        ("a.toml", PYTHON, "d = 4", "d 4", [4]),
        ("a.yml", "a: b: c\nd: 1\ne: 2\nf: 3\n", "f: 3", "f: @", [4]),
        ("A.java", JAVA, "a = 1", "a = 10", []),
        ("A.java", JAVA, "4;", "4", [5]),
        ("A.java", JAVA, "c()", "c(", [4]),
        ("a.kt", "val a = 1\nval b = 2\n", "= 2", "= = 2", [2]),
    ],
)
def test_only_new_errors_count(path, before, old, new, expected):
    assert lines(path, before.replace(old, new), before) == expected


def test_three_problems_at_most():
    assert lines("a.jsonl", "{\n" * 9) == [1, 2, 3]


@pytest.mark.parametrize("path", ["a.py", "a.json", "a.yaml", "a.toml", "a.ts"])
def test_deep_nesting_is_survived(path):
    assert len(lines(path, "a = " * (path == "a.toml") + "[" * 20_000)) <= 1


def test_a_large_file_is_checked_in_a_child_and_passes_if_that_fails(monkeypatch):
    text = "a = 1\n" * (syntax.MAX_IN_PLACE_CHARACTERS // 5) + "b b\n"
    assert lines("a.py", text) == [text.count("\n")]

    def fail(*_):
        raise workers.WorkerError("crashed its parser")

    monkeypatch.setattr(workers, "run_apart", fail)
    assert lines("a.py", text) == []
    assert lines("a.py", "b b\n") == [1]


def test_no_parser_is_loaded_before_it_is_needed():
    script = "import sys, pal.changes.syntax; sys.exit(bool({'yaml', 'tree_sitter', 'tomllib'} & set(sys.modules)))"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
