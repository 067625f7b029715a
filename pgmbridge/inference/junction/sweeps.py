"""The passes over a junction tree, and what happens to messages before and after each contraction.

The upward pass collects evidence at the root. The downward pass distributes it as Hugin does: a separator's posterior
is divided by the message that went up through it.

Plain numbers are several times faster than logs. Every table is scaled to a largest entry of 1 and knows its least
entry that is not zero, so the product of those bounds every term of a clique from below. If that bound is too small to
rule out underflow, the pass gives up with NaN and the caller repeats it in logs.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import float_of
from pgmbridge.inference.junction.contraction import (
    CONDITION,
    SUPPORT,
    UP,
    UP_LOG,
    UP_MAX,
    TreeArrays,
    contract,
    is_upward,
)
from pgmbridge.inference.junction.program import MESSAGE, Records

_LEAST_SAFE = 1e-290


@lean_kernel
def sweep(space: TreeArrays, operation: int, first: int, stop: int, mass: float) -> float:
    """Run an operation on those of the cliques `first:stop` that need it. `UP_LOG` stands for both steps in logs.

    Returns the log of the scales taken out: -inf if the evidence is impossible, and NaN if it needs logs.
    """
    zero: Any = np.int64(0)  # a literal would compile `contract` a second time
    upward = is_upward(operation)
    total = 0.0
    for i in range(first, stop):
        c = i if upward else first + stop - 1 - i
        clique = space.cliques[c]
        message = space.tables[space.operands[clique.first].table]
        if message.active if upward else message.wanted:
            for step in range(UP_MAX if operation == UP_LOG else operation, operation + 1):
                if not prepare(space, step, c, mass):
                    return math.nan
                contract(space, step, c, zero, clique.blocks)
                total += finish(space, step, c)
                if clique.maximize:
                    break
            if total == -math.inf:
                break
    return total


@lean_kernel
def enter(
    space: TreeArrays, initial: Records, links: Ints, values: Floats, wanted: tuple[int, int], in_logs: bool
) -> float:
    """Start a propagation of one case, in which a range of tables is `wanted`. Returns the work that it will take.

    Each row of `links` is (table, variable, stride). With a stride, the variable is observed in every case and selects
    a slice of the table. With a stride of 0, the table is the variable's marginal and takes its evidence, if any.
    """
    tables = space.tables
    work = 0.0
    for t in range(len(tables)):
        tables[t] = initial[t]
    for k in range(len(links)):
        t, variable, stride = links[k, 0], links[k, 1], links[k, 2]
        table = tables[t]
        if stride:
            table.source += stride * int(values[variable])
            table.sink += stride * int(values[variable])
        elif not math.isnan(values[variable]):
            for state in range(table.length):
                space.sources[table.source + state] = -math.inf if in_logs else 0.0
            space.sources[table.source + int(values[variable])] = 0.0 if in_logs else 1.0
            table.least = 1.0
            work += activate(tables, t)
    for t in range(wanted[0], wanted[1]):
        while t >= 0 and not tables[t].wanted:
            tables[t].wanted = True
            work += tables[t].work
            t = tables[t].above
    return work


@inline_kernel
def activate(tables: Records, t: int) -> float:
    """Mark a table that has taken evidence, and the messages from it to the root. Returns the work that this adds."""
    work = 0.0
    while t >= 0 and not tables[t].active:
        tables[t].active = True
        work += tables[t].work
        t = tables[t].above
    return work


@inline_kernel
def prepare(space: TreeArrays, operation: int, c: int, mass: float) -> bool:
    """Clear a clique's sinks, and say whether the operation is safe. A root's posterior totals `mass`."""
    clique = space.cliques[c]
    own = space.tables[space.operands[clique.first].table]
    message = space.sources[own.source : own.source + own.length]
    if operation == CONDITION:
        for i in range(len(message)):
            message[i] = -message[i] - own.scale if message[i] > -math.inf else -math.inf
        return True
    upward = is_upward(operation)
    if not upward and own.above < 0:
        if operation < UP_MAX:
            message[0] = mass / own.scale if own.active else mass
        else:
            message[0] = (math.log(mass) if mass else -math.inf) - (own.scale if own.active else 0.0)
    least = 1.0
    blank = -math.inf if operation == UP_MAX else 0.0
    for p in range(clique.first, clique.stop):
        table = space.tables[space.operands[p].table]
        if p > clique.first and table.active:
            least *= table.least
        if p == clique.first if upward else p > clique.first and table.wanted and table.kind == MESSAGE:
            sink = space.sinks[table.sink : table.sink + table.length]
            for i in range(len(sink)):
                sink[i] = blank
    return operation != UP or least > _LEAST_SAFE


@lean_kernel
def finish(space: TreeArrays, operation: int, c: int) -> float:
    """Turn a clique's sinks into messages. Upward, returns the log of the scale that it took out."""
    clique = space.cliques[c]
    if is_upward(operation):
        own = space.tables[space.operands[clique.first].table]
        message = space.sources[own.source : own.source + own.length]
        sink = space.sinks[own.sink : own.sink + own.length]
        if operation == UP:
            return _send_plain(own, sink, message)
        if operation == UP_MAX and not clique.maximize:  # `UP_LOG` will divide each term by the largest
            for i in range(len(sink)):
                message[i] = -sink[i] if sink[i] > -math.inf else -math.inf
            return 0.0
        top = -math.inf
        for i in range(len(sink)):
            if operation == UP_LOG:
                sink[i] = math.log(sink[i]) - message[i] if sink[i] > 0 else -math.inf
            top = max(top, sink[i])
        for i in range(len(sink) if top > -math.inf else 0):
            message[i] = sink[i] - top
        own.scale = top
        return top
    for p in range(clique.first + 1, clique.stop):  # a child's message becomes its posterior over what it sent up
        table = space.tables[space.operands[p].table]
        if table.wanted and table.kind == MESSAGE and operation != CONDITION:
            message = space.sources[table.source : table.source + table.length]
            sink = space.sinks[table.sink : table.sink + table.length]
            scale = table.scale
            if operation >= UP_MAX:
                for i in range(len(sink)):
                    sent = message[i] + scale if table.active else 0.0
                    message[i] = math.log(sink[i]) - sent if sink[i] > 0 else -math.inf
            elif table.active:
                for i in range(len(sink)):
                    posterior = 1.0 if operation == SUPPORT else sink[i]
                    message[i] = posterior / (message[i] * scale) if sink[i] > 0 else 0.0
            else:
                for i in range(len(sink)):
                    message[i] = sink[i]
    return 0.0


@inline_kernel
def _send_plain(own: Any, sink: Floats, message: Floats) -> float:
    """Scale sums to a largest of 1. Floats that are not negative sort as their bits do, and integers vectorise."""
    bits = sink.view(np.int64)
    top = 0
    low = 2**63 - 1
    for i in range(len(bits)):
        top = max(top, bits[i])
        low = min(low, bits[i] if bits[i] else 2**63 - 1)
    if not top:
        return -math.inf
    own.scale = float_of(top)
    own.least = float_of(low) / own.scale
    inverse = 1 / own.scale
    for i in range(len(sink)):
        message[i] = sink[i] * inverse
    return math.log(own.scale)
