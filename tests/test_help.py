"""`help()` is enough: every public call says what it takes, gives and raises, and has an example and a real type."""

import ast
import dataclasses
import functools
import inspect
import re
import textwrap

import pytest

import pgmbridge as pb


def is_ours(item):
    return getattr(item, "__module__", "").startswith("pgmbridge")


def public_items(package=pb):
    """Each public class and function, and each public member of those classes, by its qualified name."""
    for name in package.__all__:
        try:
            item = getattr(package, name)
        except ImportError:  # it needs an extra
            continue
        if inspect.ismodule(item):
            yield from public_items(item) if hasattr(item, "__all__") else ()
        elif inspect.isfunction(item):
            yield f"{item.__module__}.{item.__qualname__}", item
        elif inspect.isclass(item) and is_ours(item):
            yield f"{item.__module__}.{item.__qualname__}", item
            for base in filter(is_ours, item.__mro__):
                for key, member in vars(base).items():
                    member = getattr(member, "__func__", member)
                    is_call = inspect.isfunction(member) or isinstance(member, property | functools.cached_property)
                    if is_call and not key.startswith("_") and inspect.getattr_static(item, key) is vars(base)[key]:
                        yield f"{base.__module__}.{base.__qualname__}.{key}", member


def section(text, title):
    found = re.search(rf"^{title}:\n((?:(?: +.*)?\n)*)", text + "\n", re.MULTILINE)
    return found[1] if found else ""


def undocumented(names, text):
    return [f"no entry for {name}" for name in names if not re.search(rf"^ +\**{name}\b[^:\n]*:", text, re.MULTILINE)]


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def raises(function):
    """Whether its own source raises an error or calls one of the checks that do."""
    nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    called = [node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    return any(isinstance(node, ast.Raise) for node in nodes) or any(re.match("check_|require_", n) for n in called)


def faults(item):
    text = inspect.getdoc(item)
    if not text:
        return ["no docstring"]
    if inspect.isclass(item):
        return class_faults(item, text)
    function = getattr(item, "fget", None) or getattr(item, "func", item)
    result = str(function.__annotations__.get("return", "Any"))
    found = ["returns Any"] if result == "Any" else []
    if function is not item:
        return found
    found += undocumented(parameters(function), section(text, "Args"))
    if result not in ("None", "NoReturn") and not section(text, "(?:Returns|Yields)"):
        found.append("no Returns")
    if raises(function) and not section(text, "Raises"):
        found.append("no Raises")
    return found if ">>>" in section(text, "Examples?") else [*found, "no Examples"]


def class_faults(cls, text):
    """A class that users build lists its arguments. One that only comes back from a call lists its attributes."""
    if issubclass(cls, Exception):
        return []
    found = [] if ">>>" in section(text, "Examples?") else ["no Examples"]
    described = section(text, "Args") + section(text, "Attributes")
    if dataclasses.is_dataclass(cls):
        return found + undocumented([f.name for f in dataclasses.fields(cls) if f.name[0] != "_"], described)
    if not is_ours(cls.__init__):
        return found + undocumented(getattr(cls, "_fields", ()), described)
    if section(text, "Args") or not described:
        found += undocumented(parameters(cls.__init__), section(text, "Args"))
        found += ["no Raises"] if raises(cls.__init__) and not section(text, "Raises") else []
    return found


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_public_call_is_documented():
    items = dict(public_items())
    assert len(items) > 250
    lines = [f"{name}: {', '.join(found)}" for name, item in sorted(items.items()) if (found := faults(item))]
    assert not lines, "\n".join(lines)


def test_the_standard_can_be_missed():
    def halve(number: int):
        """Half of a number."""
        if number % 2:
            raise ValueError

    assert faults(halve) == ["returns Any", "no entry for number", "no Returns", "no Raises", "no Examples"]


def test_help_on_marginals_names_the_methods_and_their_options():
    listed = re.findall(r'- "([a-z-]+)": ([^"]*?)\.\n', inspect.getdoc(pb.Model.marginals))
    assert len(listed) >= 6
    for name, words in listed:
        method = pb.sampling.METHODS[name]
        assert set(re.findall("`(.*?)`", words)) <= {option for job in method.jobs for option in method.options(job)}


def test_every_call_says_that_evidence_is_called_given():
    calls = {name: item for name, item in public_items() if inspect.isfunction(item) and "given" in parameters(item)}
    assert len(calls) > 15
    silent = []
    for name, call in calls.items():
        with pytest.raises((TypeError, pb.InvalidQuery)) as refusal:
            call(evidence={})
        silent += [] if "called `given`" in str(refusal.value) else [name]
    assert silent == []
