"""XML as a tree that remembers line numbers. Entities are refused, and nothing outside the file is opened."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from pgmbridge.core.errors import PGMError
from pgmbridge.io.notes import MARK
from pgmbridge.io.source import Source

MAX_DEPTH = 100

_OTHER_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf|us-ascii)""", re.IGNORECASE)
_BAD_COMMENT = re.compile(rb"<!-(?!-)[^<>\n]*+>")  # pyAgrum 2.1 and 2.2 wrote one hyphen at each end


@dataclass(slots=True)
class Element:
    """Tags and the names of attributes are in lower case, without a namespace."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.attributes.get("id", "")

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def texts(self, *tags: str) -> list[str]:
        """The text of each child with one of these tags."""
        return ["".join(child.pieces).strip() for child in self.all(*tags)]

    def words(self, tag: str) -> list[str]:
        return " ".join(self.texts(tag)).split()


def parse_xml(source: Source, root: str) -> Element:
    """The tree of a file whose outermost element must have this tag."""
    is_declared = _OTHER_ENCODING.match(source.data)  # editors leave "UTF-8" there, whatever they save the file as
    data = source.data if is_declared else source.text.encode()
    try:
        top = _tree(source, _BAD_COMMENT.sub(b"", data), None if is_declared else "utf-8")
    except PGMError:
        raise
    except expat.ExpatError as error:
        fault = expat.ErrorString(error.code)
        hint = " It may be cut short." if fault.startswith(("no element", "unclosed")) else ""
        raise source.error(f"It is not well-formed XML ({fault}).{hint}", line=error.lineno) from None
    except (LookupError, ValueError) as error:
        raise source.error(f"Its encoding cannot be read ({error}). Save it as UTF-8.", line=1) from None
    if top.tag != root:
        hint = {"smile": " Rename it to .xdsl.", "bif": " Rename it to .xmlbif."}.get(top.tag, "")
        raise source.error(f"Expected the element <{root}>, but found <{top.tag}>.{hint}", line=top.line)
    return top


def _tree(source: Source, data: bytes, encoding: str | None) -> Element:
    parser = expat.ParserCreate(encoding, namespace_separator="}")
    opened = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        if len(opened) > MAX_DEPTH:
            raise source.error(f"Its elements are nested over {MAX_DEPTH} deep, which is the limit.", line=line)
        element = Element(tag.rpartition("}")[2].lower(), {k.lower(): v for k, v in attributes.items()}, line)
        opened[-1].children.append(element)
        opened.append(element)

    def comment(text: str) -> None:
        if text.lstrip().startswith(MARK):
            source.note = text.lstrip().removeprefix(MARK)

    def entity(*declaration: object) -> None:
        raise source.error("It declares an XML entity, which is not allowed.", line=parser.CurrentLineNumber)

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: opened.pop()
    parser.CharacterDataHandler = lambda text: opened[-1].pieces.append(text)
    parser.CommentHandler = comment
    parser.EntityDeclHandler = entity
    parser.Parse(data, True)
    return opened[0].children[0]
