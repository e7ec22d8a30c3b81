import pytest

from pal.base.text import split_lines
from pal.index.chunks import chunk_file
from pal.index.languages import LANGUAGES, language_of
from pal.index.symbols import definitions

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

    assert [line for chunk in chunk_file(path, text) for line in split_lines(chunk.text)] == split_lines(text)
