"""The grammars, each loaded when a file first needs it."""

import pkgutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    import tree_sitter

_QUERIES = Path(__file__).with_name("queries")


class Language(Struct, frozen=True, dict=True):
    name: str
    suffixes: str
    queries: str = ""  # Files under queries/; by default the one with the language's name.
    loader: str = ""

    @cached_property
    def grammar(self) -> "tree_sitter.Language":
        import tree_sitter

        return tree_sitter.Language(pkgutil.resolve_name(self.loader or f"tree_sitter_{self.name}:language")())

    @cached_property
    def query(self) -> "tree_sitter.Query":
        import tree_sitter

        files = [_QUERIES / f"{name}.scm" for name in (self.queries or self.name).split()]
        return tree_sitter.Query(self.grammar, "".join(file.read_text(encoding="utf-8") for file in files))


LANGUAGES = (
    Language("python", ".py .pyi"),
    Language("javascript", ".js .jsx .mjs .cjs", "script javascript jsx"),
    Language("typescript", ".ts .mts .cts", "script typescript", "tree_sitter_typescript:language_typescript"),
    Language("tsx", ".tsx", "script typescript jsx", "tree_sitter_typescript:language_tsx"),
    Language("go", ".go"),
    Language("rust", ".rs"),
    Language("java", ".java"),
    Language("kotlin", ".kt .kts"),
    Language("c", ".c"),
    Language("cpp", ".h .cc .cpp .cxx .hh .hpp .hxx", "c cpp"),
    Language("c_sharp", ".cs"),
    Language("ruby", ".rb .rake"),
    Language("php", ".php", loader="tree_sitter_php:language_php"),
    Language("swift", ".swift"),
    Language("scala", ".scala .sc"),
    Language("lua", ".lua"),
    Language("bash", ".sh .bash"),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(path[path.rfind(".") :].lower())
