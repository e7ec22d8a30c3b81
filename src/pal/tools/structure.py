"""How the code hangs together: the map and the graph. Both see staged edits."""

from msgspec import Struct

from pal.index.graph import Relation, related
from pal.index.project_map import map_of
from pal.tools.tool import Tool, ToolContext, ToolResult

_MAP_TOKENS = 2000
_MOST_PLACES = 60


class ProjectMap(Struct):
    folder: str = ""


class BuildCodeGraph(Struct):
    pass


class QueryCodeGraph(Struct):
    relation: Relation
    target: str


def _project_map(args: ProjectMap, context: ToolContext) -> ToolResult:
    workspace, budget = context.workspace, min(_MAP_TOKENS, context.output_tokens)
    folder, files = workspace.resolve(args.folder or "."), workspace.with_staged(context.index.files())
    return ToolResult(context.index.read(lambda view: map_of(view, files, folder, budget), workspace.staged_texts()))


def _build_code_graph(args: BuildCodeGraph, context: ToolContext) -> ToolResult:
    totals = context.index.read(lambda view: view.facts.totals(), {})
    counts = f"{totals.definitions:,} definitions, {totals.imports:,} imports, {totals.references:,} references"
    return ToolResult(f"The graph holds {counts}. Ask it with query_code_graph.")


def _query_code_graph(args: QueryCodeGraph, context: ToolContext) -> ToolResult:
    staged = context.workspace.staged_texts()
    found = context.index.read(lambda view: related(view, args.relation, args.target, _MOST_PLACES), staged)
    return ToolResult(found.as_text())


PROJECT_MAP = Tool(
    "project_map",
    "An overview of the project's structure, or a folder's: files with their classes and functions.",
    ProjectMap,
    _project_map,
    effect="read",
    repeatable=True,
)
BUILD_CODE_GRAPH = Tool(
    "build_code_graph",
    "Update the code graph and give its size. Queries update it by themselves.",
    BuildCodeGraph,
    _build_code_graph,
    effect="read",
    repeatable=True,
)
QUERY_CODE_GRAPH = Tool(
    "query_code_graph",
    "The definition, callers (uses, references) or callees of a name, Class.name or path:name;"
    " or a file's imports or importers.",
    QueryCodeGraph,
    _query_code_graph,
    effect="read",
    repeatable=True,
)
