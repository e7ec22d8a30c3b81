"""YAML that people write by hand, with errors that name the line."""

import re
from typing import Any

import yaml

from pal.base.errors import UsageError
from pal.base.text import join_surrogates

MAX_DEPTH = 20
_BEFORE_A_VALUE = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)*(?:[\w.-]+:[ \xa0]+)?", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    def construct_scalar(self, node: Any) -> str:
        """JSON is YAML too, and escapes an emoji as two halves."""
        return join_surrogates(super().construct_scalar(node))


def _plainly_spaced(text: str) -> str:
    """A copy from a web page is laid out with no-break spaces, which YAML takes for letters."""
    return _BEFORE_A_VALUE.sub(lambda found: found[0].replace("\xa0", " "), text) if "\xa0" in text else text


def parse_yaml(text: str, name: str) -> Any:
    text = _plainly_spaced(text)
    try:
        _check_shape(text, name)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Correct the YAML there."
        raise UsageError(f"{name}{line}: {error.problem}. {fix}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{name} is not valid YAML: {error}.") from error
    except (LookupError, AttributeError) as error:  # PyYAML does not check a value against its explicit tag.
        raise UsageError(f"{name} has a value that does not fit its tag, such as !!int. Remove the tag.") from error


def _check_shape(text: str, name: str) -> None:
    """Refuse deep nesting, which would overflow the loader, and a repeated key, which would hide the first."""
    open_nodes: list[tuple[bool, list[Any]]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            open_nodes.pop()
        elif isinstance(event, yaml.NodeEvent):
            where = f"{name}, line {event.start_mark.line + 1 if event.start_mark else 1}"
            value = event.value if isinstance(event, yaml.ScalarEvent) else None
            if open_nodes:
                is_mapping, children = open_nodes[-1]
                if is_mapping and len(children) % 2 == 0 and value and value in children[::2]:
                    raise UsageError(f"{where}: {value} is given twice. Merge the two.")
                children.append(value)
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((isinstance(event, yaml.MappingStartEvent), []))
            if len(open_nodes) > MAX_DEPTH:
                raise UsageError(f"{where}: nested more than {MAX_DEPTH} deep. Flatten it.")


def as_yaml(value: object, width: int = 10**6) -> str:
    """Letters stay as they are, unless a rare line break or space among them would then read back as a plain one."""
    text = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=width)
    reads_back = text == _plainly_spaced(text) and yaml.safe_load(text) == value
    return text if reads_back else yaml.safe_dump(value, sort_keys=False, width=width)
