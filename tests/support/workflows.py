"""Short ways to write workflows."""

from itertools import pairwise


def node(name, kind, **data):
    return {"id": name, "type": kind, "data": data}


def tool(name, tool_name, /, retry=None, **parameters):
    return node(name, "tool", tool=tool_name, parameters=parameters, retry=retry)


def post(name, url, body=None, retry=None, **more):
    mapping = {"url": url, "body": body, **more}
    return node(name, "connector", connector="http", action="post", inputMapping=mapping, retry=retry)


def graph(nodes, edges, output=None):
    """Edges are written as `a>b a:true>c`. The nodes `start` and `end` are added."""
    written = [(*source.split(":"), None) for source in (edge.split(">")[0] for edge in edges.split())]
    targets = [edge.split(">")[1] for edge in edges.split()]
    return {
        "nodes": [node("start", "trigger"), *nodes, node("end", "end", outputExpression=output)],
        "edges": [{"source": s[0], "target": t, "label": s[1]} for s, t in zip(written, targets, strict=True)],
    }


def chain(*nodes, output=None):
    names = ["start", *(each["id"] for each in nodes), "end"]
    return graph(nodes, " ".join(f"{a}>{b}" for a, b in pairwise(names)), output)
