"""Where the parts of a data set live and are worked on: on a Dask cluster, or in this process."""

from __future__ import annotations

import copy
import functools
import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pgmbridge.core.budget import settings
from pgmbridge.core.errors import InvalidQuery, PGMError
from pgmbridge.core.progress import announce

_CONNECT_SECONDS = 10


def parts_of(data: Any) -> list[Any]:
    """The partitions of a Dask collection, the items of a list, or else the one file or table."""
    if hasattr(data, "to_delayed"):
        return list(data.rechunk({1: -1}).to_delayed().ravel() if hasattr(data, "rechunk") else data.to_delayed())
    parts = list(data) if isinstance(data, Sequence | Iterator) and not isinstance(data, str) else [data]
    if not parts:
        raise InvalidQuery("The list of files is empty.")
    parts = [Path(part).expanduser().absolute() if isinstance(part, str | Path) else part for part in parts]
    if not all(isinstance(part, Path) or _is_lazy(part) or getattr(part, "ndim", 0) == 2 for part in parts):
        raise InvalidQuery("The data must be a Dask collection, or a list of files, DataFrames or matrices.")
    return parts


class InProcess:
    """Works on one part after another. What does not fit in memory is made again each time it is needed."""

    def keep(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> list[Any]:
        """Handles, for `each`, to the results of `function(part, *shared)`."""
        kept = []
        room = settings.memory / 2
        for part in parts:
            recipe = functools.partial(_apply, function, shared, part)
            result = recipe() if room > 0 else recipe
            room -= getattr(result, "nbytes", 0)
            kept.append(result)
        return kept

    def each(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> Iterator[Any]:
        """The results of `function(part, *shared)`, in order."""
        return (_apply(function, shared, part) for part in parts)


class OnCluster(InProcess):
    """Works on the parts at once. Everything is a task, so Dask can make again whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def keep(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> list[Any]:
        client = self._client
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # scattering would not survive a lost worker
            sent = client.submit(copy.copy, functools.partial(_apply, function, shared), pure=False)  # sent only once
            lazy = iter(client.compute([part for part in parts if _is_lazy(part)]))
            parts = [next(lazy) if _is_lazy(part) else part for part in parts]
            return [client.submit(operator.call, sent, part, pure=False) for part in parts]

    def each(self, function: Callable[..., Any], parts: Sequence[Any], *shared: Any) -> Iterator[Any]:
        pending = deque(self.keep(function, parts, *shared))
        while pending:
            yield pending.popleft().result()


@contextmanager
def workers_for(client: Any, scheduler: str | None) -> Iterator[InProcess]:
    """The workers of the user's client, or of a scheduler while the block runs, or else this process."""
    if client is None and scheduler is None:
        yield InProcess()
        return
    if client is not None and scheduler is not None:
        raise InvalidQuery("Give either `client` or `scheduler`, not both.")
    try:
        from dask.distributed import Client, KilledWorker
    except ImportError:
        raise PGMError("Learning on a cluster needs Dask: pip install 'pgmbridge[distributed]'.") from None
    with ExitStack() as stack:
        if client is None:
            try:
                client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise PGMError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
        elif not isinstance(client, Client):
            raise InvalidQuery(
                f"`client` must be a dask.distributed.Client, not {client!r}. An address is `scheduler`."
            )
        if not client.nthreads():
            announce("the cluster has no workers yet; waiting for one")
        try:
            yield OnCluster(client)
        except KilledWorker as error:
            raise PGMError(f"Workers keep dying on one part, which may be too large for them: {error}") from None


def _apply(function: Callable[..., Any], shared: tuple[Any, ...], part: Any) -> Any:
    if _is_lazy(part):
        part = part.compute(scheduler="synchronous")
    return function(part() if isinstance(part, functools.partial) else part, *shared)


def _is_lazy(part: Any) -> bool:
    return hasattr(type(part), "__dask_graph__")
