"""XMLBIF 0.3, and the tags of 0.2. A table lists the variable's own states fastest, and then the last parent's."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from pgmbridge.io.drafts import Draft
from pgmbridge.io.markup import parse_xml
from pgmbridge.io.plain import conditionals, row_texts
from pgmbridge.io.source import Source
from pgmbridge.models.bayesian import BayesianNetwork


def read(source: Source) -> BayesianNetwork:
    root = parse_xml(source, "bif")
    draft = Draft(source, line=int)
    if len(networks := root.all("network")) != 1:
        raise draft.error(f"Expected one <NETWORK>, but found {len(networks)}.", root.line)
    for element in networks[0].all("variable"):
        if len(names := element.texts("name")) != 1:
            raise draft.error(f"A <VARIABLE> needs one <NAME>, but this has {len(names)}.", element.line)
        if (kind := element.attributes.get("type", "nature").lower()) not in ("nature", "chance", "discrete"):
            raise draft.unsupported(f"{names[0]!r} is a {kind} node", element.line)
        draft.declare(names[0], element.texts("outcome", "value"), element.line)
    for element in networks[0].all("definition", "probability"):
        if len(names := element.texts("for")) != 1:
            raise draft.error(f"A <DEFINITION> needs one <FOR>, but this has {len(names)}.", element.line)
        family = draft.family(names + element.texts("given"), element.line)
        draft.fill(family, draft.table(family, element.words("table")))
    return draft.network()


def write(model: BayesianNetwork, note: str) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>\n'
    for name, variable in model.variables.items():
        yield f'<VARIABLE TYPE="nature">\n{_line("NAME", name)}'
        yield from (_line("OUTCOME", str(state)) for state in variable.states)
        yield "</VARIABLE>\n"
    for name, parents, rows in conditionals(model):
        yield f"<DEFINITION>\n{_line('FOR', name)}"
        yield from (_line("GIVEN", parent) for parent in parents)
        yield "  <TABLE>\n"
        yield from (f"    {row}\n" for row in row_texts(rows))
        yield "  </TABLE>\n</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
    if note:
        yield f"<!-- {note} -->\n"


def _line(tag: str, text: str) -> str:
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>\n"
