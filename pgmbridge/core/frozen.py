"""The dicts and lists that a model hands out. They read like any other, and refuse a change that would do nothing."""

from __future__ import annotations

from typing import Any, NoReturn, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


def refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(
        "This is part of a model, which cannot be changed. `model.replace(tables=...)` gives a new model, and "
        "a copy of this part is your own to change."
    )


class FrozenDict(dict[Key, Item]):
    """A dict that cannot be changed. Its copies can."""

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


class FrozenList(list[Item]):
    """A list that cannot be changed. Its copies can."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.copy(),)
