"""What another program's format has no place for, kept in a comment so that the model reads back as it was.

A *note* is one line of JSON. It holds labels that are not strings, names that the format cannot spell (the file has
stand-ins for those), which variables are latent, and a circuit's constant factor.
"""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.labels import MALFORMED, label_from_json, label_to_json, parse_json
from pgmbridge.io.source import Source
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

Stored = Model | InfluenceDiagram
"""What a text file holds."""

MARK = "pgmbridge-note: "
_SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "..": "to", "+": "plus", "-": "minus"}
_COMMENT = re.compile(rf"\s*(?://|%|#|c) {MARK}(.*)")


@dataclass(frozen=True)
class Spelling:
    """The names and states that a format can hold.

    Attributes:
        name: A pattern for names, or None if variables are numbered.
        state: A pattern for states, or None if they are numbered.
        free_names: Whether variables may have any rising numbers, and not only 0, 1, 2, ….
        free_states: The same for states.
    """

    name: str | None = None
    state: str | None = None
    free_names: bool = False
    free_states: bool = False

    def names(self, names: Sequence[str]) -> list[str]:
        return _spelled(names, self.name, self.free_names)

    def states(self, labels: Sequence[Hashable]) -> list[str]:
        return _spelled(labels, self.state, self.free_states)


def respelled(model: Stored, spelling: Spelling, integers: bool) -> tuple[Stored, str, str]:
    """The model as a format can spell it, the note that undoes that, and the first stand-in in words, if any.

    `integers` says that the format's reader gives states as integers, and not as strings.
    """
    variables = []
    entries = {}
    change = ""
    latent = set(model.latent)
    for variable, name in zip(model.variables.ordered, spelling.names(model.variables.names), strict=True):
        states = spelling.states(variable.states)
        entry = dict[str, Any]()
        if name != variable.name:
            entry["name"] = variable.name
            change = change or f"the variable {variable.name!r} as {name!r}"
        for label, text in zip(variable.states, states, strict=True):
            if str(label) != text:
                change = change or f"the state {label!r} of {variable.name!r} as {text!r}"
        if list(map(str, variable.states)) != states or set(map(type, variable.states)) - {int if integers else str}:
            entry["states"] = label_to_json(variable.states)
        if variable.name in latent:
            entry["latent"] = True
        variables.append(Variable(name, tuple(states), variable.kind))
        if entry:
            entries[name] = entry
    note: dict[str, Any] = {"variables": entries} if entries else {}
    if isinstance(model, SPN) and model.structure.normalized.log_scale:
        note["log_scale"] = model.structure.normalized.log_scale
    text = MARK + json.dumps(note).replace("--", "-\\u002d") if note else ""  # no XML comment holds two hyphens
    return _relabelled(model, Domain(variables), ()), text, change


def find_note(source: Source) -> None:
    """Keep the note of a text file, before its reader takes the comments out."""
    if (at := source.text.rfind(" " + MARK)) >= 0 and (
        found := _COMMENT.match(source.text, source.text.rfind("\n", 0, at) + 1)
    ):
        source.note = found[1]


def restored(source: Source, model: Stored, spelling: Spelling) -> Stored:
    """The model with what the file's note adds. Where the file was edited since and disagrees, the file wins."""
    if source.note is None:
        return model
    note = parse_json(source, source.note, "The comment that holds its labels")
    try:
        entries = note.get("variables", {})
        variables = []
        latent = []
        for variable in model.variables.ordered:
            entry = entries.get(variable.name, {})
            name = str(entry.get("name", variable.name))
            labels = label_from_json(entry.get("states", []))
            agrees = labels and spelling.states(labels) == list(map(str, variable.states))
            variables.append(discrete(name, labels) if agrees else Variable(name, variable.states, variable.kind))
            if entry.get("latent"):
                latent.append(name)
        if isinstance(model, SPN):
            if not math.isfinite(log_scale := float(note.get("log_scale", 0.0))):
                raise ValueError("the constant factor is not finite")
            model = SPN.from_structure(model.variables, replace(model.structure, log_scale=log_scale))
        return _relabelled(model, Domain(variables), latent)
    except MALFORMED as error:
        raise source.error(
            f"The comment that starts {MARK.strip()!r} is damaged ({error}). Repair or delete it."
        ) from None


def _relabelled(model: Stored, variables: Domain, latent: Sequence[str]) -> Stored:
    if isinstance(model, InfluenceDiagram):
        return model.relabelled(variables, latent)
    return type(model).from_structure(variables, model.structure, latent)


def _stand_in(text: str) -> str:
    """Letters, digits and underscores that still say what the label said.

    >>> [_stand_in(text) for text in ("très haut", "<=1.5", "-3..0", "12+")]
    ['tres_haut', 'le_1_5', 'minus_3_to_0', '12_plus']
    """
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = re.sub(r"[<>]=?|\.\.|\+|(?<!\w)-(?=\w)", lambda found: f" {_SIGNS[found[0]]} ", text)
    return re.sub("[^A-Za-z0-9]+", "_", text).strip("_")


def _spelled(labels: Sequence[Hashable], pattern: str | None, free: bool) -> list[str]:
    texts = list(map(str, labels))
    if pattern is None:
        numerals = free and all(re.fullmatch("0|[1-9][0-9]{0,8}", text) for text in texts)
        rising = numerals and all(int(a) < int(b) for a, b in pairwise(texts))
        return texts if rising else [str(i) for i in range(len(texts))]
    firsts = {text: i for i, text in reversed(list(enumerate(texts))) if re.fullmatch(pattern, text)}
    taken = set(firsts)
    numbers = count(2)
    for i, text in enumerate(texts):
        if firsts.get(text) != i:
            stem = _stand_in(text)
            forms = (stem, f"x{stem}", stem.upper(), f"X{stem.upper()}")  # capitals hide a keyword inside a name
            texts[i] = stem = next(form for form in forms if form[:1].isalpha() and re.fullmatch(pattern, form))
            while texts[i] in taken:
                texts[i] = f"{stem}_{next(numbers)}"
            taken.add(texts[i])
    return texts
