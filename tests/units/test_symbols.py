import pytest

from pal.base.text import split_lines
from pal.index.chunks import chunk_code, chunk_prose
from pal.index.languages import LANGUAGES, language_of
from pal.index.symbols import definitions, symbols_of

SAMPLES = {
    "a.py": ("class A:\n    # why\n    @x\n    def f(self):\n        def inner(): ...\n", "A:1-5 A.f:2-5"),
    "a.js": ("export const f = () => {\n};\nclass A {\n  g() {}\n  h = () => 1\n}\n", "f:1-2 A:3-6 A.g:4-4 A.h:5-5"),
    "a.ts": ("interface I {}\n/** doc */\nexport function f(): void {}\n", "I:1-1 f:2-3"),
    "a.tsx": ("const View = () => <div />;\n", "View:1-1"),
    "a.go": ("package p\ntype S[T any] struct{}\n// doc\nfunc (s *S[T]) Push() {\n}\n", "S:2-2 S.Push:3-5"),
    "a.rs": ("struct S;\nimpl<T> X for S<T> {\n    /// doc\n    #[inline]\n    fn f() {}\n}\n", "S:1-1 S:2-6 S.f:3-5"),
    "A.java": ("class A {\n  @Override\n  void f() {}\n}\n", "A:1-4 A.f:2-3"),
    "a.kt": ("class A {\n  fun f() {}\n}\n", "A:1-3 A.f:2-2"),
    "a.c": ("int x; // not f's\nchar *f(void) {\n}\n", "f:2-3"),
    "a.cpp": ("class A {\n  void f() {}\n};\nvoid A::g() {}\n", "A:1-3 A.f:2-2 A.g:4-4"),
    "a.cs": ("namespace N;\nclass A {\n  void F() {}\n}\n", "A:2-4 A.F:3-3"),
    "a.rb": ("module M\n  def self.f\n  end\nend\n", "M:1-4 M.f:2-3"),
    "a.php": ("<?php\nclass A {\n  function f() {}\n}\n", "A:2-4 A.f:3-3"),
    "a.swift": ("struct A {\n  init() {}\n  func f() {}\n}\n", "A:1-4 A.init:2-2 A.f:3-3"),
    "a.scala": ("object A {\n  def f(): Int = 1\n}\n", "A:1-3 A.f:2-2"),
    "a.lua": ("function M:f()\nend\nM.g = function() end\n", "M.f:1-2 M.g:3-3"),
    "a.sh": ("f() {\n  echo\n}\n", "f:1-3"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions(path):
    text, expected = SAMPLES[path]

    assert " ".join(f"{found.name}:{found.start}-{found.end}" for found in definitions(path, text)) == expected


def test_every_grammar_has_a_sample():
    assert {language_of(path) for path in SAMPLES} == set(LANGUAGES)


@pytest.mark.parametrize("path", SAMPLES)
def test_chunks_hold_each_line_once(path):
    text = SAMPLES[path][0] * 40

    lines = split_lines(text)

    for chunks in (chunk_code(lines, definitions(path, text)), chunk_prose(lines)):
        assert [line for chunk in chunks for line in lines[chunk.start - 1 : chunk.end]] == lines


# A file, and its imports, references and constants.
LINKS = {
    "a.py": (
        "import a.b as c\nfrom ..m import n\nfrom . import *\nK = 1\n@deco\nclass A(Base):\n  def f(): x.g(h())\n",
        "a/b ../m/n ./",
        "Base deco g h",
        "K",
    ),
    "a.js": (
        "import x from './m.js'\nconst r = require('lib')\nclass A extends B { f() { x.g(new C(), <D/>, <p/>) } }\n",
        "./m.js lib",
        "B C D g require",
        "r",
    ),
    "a.ts": ("export * from '@/m'\nexport const K = f<T>()\nclass A extends B implements I {}\n", "@/m", "B I f", "K"),
    "a.tsx": ("import V from '../v'\nconst W = () => <V />\n", "../v", "V", ""),
    "a.go": ('package p\nimport (\n m "x.io/a/b"\n)\nconst K = 1\nfunc f() { m.G(T{}) }\n', "x.io/a/b", "G T", "K"),
    "a.rs": (
        "use crate::a::{b, c::{self, D as E}};\nmod m;\nconst K: u8 = 1;\nfn f() { x.g(T::new()); assert!(h(1)); }\n",
        "crate/a/b crate/a/c/self crate/a/c/D self/m",
        "assert g h new",
        "K",
    ),
    "A.java": (
        "import static a.B.c;\nimport d.e.*;\nclass A extends B implements I { int k; void f() { g(new C<>()); } }\n",
        "a/B/c d/e",
        "B C I g",
        "A.k",
    ),
    "a.kt": ("import a.B\nval k = 1\nclass A : B() {\n  fun f() {\n    x.g(h())\n  }\n}\n", "a/B", "B g h", "k"),
    "a.c": ('#include "m.h"\n#include <stdio.h>\n#define K 1\nvoid f() { p->g(h()); }\n', "m.h <stdio.h>", "g h", "K"),
    "a.cpp": ('#include "a/m.hpp"\nclass A : public B { void f() { n::g(new C); } };\n', "a/m.hpp", "B C g", ""),
    "a.cs": ("using A.B;\nclass C : D { int K = 1; void F() { x.G<int>(new H()); } }\n", "A/B", "D G H", "C.K"),
    "a.rb": (
        "require_relative 'm'\nK = 1\nclass A < B\n  def f\n    g\n    C.h(1)\n  end\nend\n",
        "m",
        "B C g h require_relative",
        "K",
    ),
    "a.php": (
        "<?php\nuse App\\M\\{A, B as C};\nrequire __DIR__ . '/m.php';\nconst K = 1;\n"
        "class D extends E { function f() { $x->g(new H); } }\n",
        "App/M/A App/M/B ./m.php",
        "E H g",
        "K",
    ),
    "a.swift": ("import Kit\nlet k = 1\nclass A: B {\n  func f() { x.g(h()) }\n}\n", "Kit", "B g h", "k"),
    "a.scala": ("import a.{B, C => D}\nobject A extends E {\n  val k = x.g(new F)\n}\n", "a/B a/C", "E F g", "A.k"),
    "a.lua": ("local m = require('a.b')\nm.f(x:g())\n", "a/b", "f g require", ""),
    "a.sh": ('source "$(dirname "$0")/m.sh"\nK=1\nf() { g 1; }\n', "./m.sh", "dirname g source", "K"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_imports_references_and_constants(path):
    text, *expected = LINKS[path]
    symbols = symbols_of(path, text)

    found = (symbols.imports, sorted(symbols.references), [constant.name for constant in symbols.constants])
    assert [" ".join(names) for names in found] == expected


def test_prose_is_cut_at_headings_and_places():
    text = "<!-- page 1 -->\n# Guide\n## Cats\nPurr.\n```\n# no heading\n```\n"
    text += "<!-- page 2 -->\nMore.\n\nDogs\n----\nBark.\n"

    assert [(chunk.start, chunk.name, chunk.place) for chunk in chunk_prose(split_lines(text))] == [
        (1, "Guide > Cats", "page 1"),
        (8, "Guide > Cats", "page 2"),
        (11, "Guide > Dogs", "page 2"),
    ]
