"""XMLBIF 0.3, and the tags of 0.2. A table lists the variable's own states fastest, and then the last parent's."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from pgmbridge.io.drafts import Directed, Draft, Role
from pgmbridge.io.markup import parse_xml
from pgmbridge.io.plain import declarations, row_texts
from pgmbridge.io.source import Source

_ROLES: dict[str, Role] = dict.fromkeys(("nature", "chance", "discrete"), "chance")
_ROLES |= {"decision": "decision", "utility": "utility"}


def read(source: Source) -> Directed:
    root = parse_xml(source, "bif")
    draft = Draft(source, line=int)
    if len(networks := root.all("network")) != 1:
        raise draft.error(f"Expected one <NETWORK>, but found {len(networks)}.", root.line)
    for element in networks[0].all("variable"):
        if len(names := element.texts("name")) != 1:
            raise draft.error(f"A <VARIABLE> needs one <NAME>, but this has {len(names)}.", element.line)
        if (kind := element.attributes.get("type", "nature").lower()) not in _ROLES:
            raise draft.unsupported(f"{names[0]!r} is a {kind} node", element.line)
        draft.declare(names[0], element.texts("outcome", "value"), element.line, _ROLES[kind])
    for element in networks[0].all("definition", "probability"):
        if len(names := element.texts("for")) != 1:
            raise draft.error(f"A <DEFINITION> needs one <FOR>, but this has {len(names)}.", element.line)
        node = draft.define(names + element.texts("given"), element.line)
        if node.role != "decision":
            node.table = draft.table(node, element.words("table"))
    return draft.model()


def write(model: Directed, note: str) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n'
    nodes = declarations(model)
    for node in nodes:
        yield f'<VARIABLE TYPE="{"nature" if node.role == "chance" else node.role}">\n{_line("NAME", node.name)}'
        yield from (_line("OUTCOME", str(state)) for state in node.states or [0])
        yield "</VARIABLE>\n"
    for node in nodes:
        yield f"<DEFINITION>\n{_line('FOR', node.name)}"
        yield from (_line("GIVEN", parent) for parent in node.parents)
        if node.role != "decision":
            yield "  <TABLE>\n"
            yield from (f"    {row}\n" for row in row_texts(node.rows))
            yield "  </TABLE>\n"
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
    if note:
        yield f"<!-- {note} -->\n"


def _line(tag: str, text: str) -> str:
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>\n"
