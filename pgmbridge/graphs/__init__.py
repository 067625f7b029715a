"""Reasoning on structure alone: elimination orders, moralization, triangulation and separation.

Each function takes a model or a bare NetworkX graph. Names load on first use; `__init__.pyi` lists them.

In a bare graph, a node has two states unless its attribute `states` lists or counts them. A circuit has no edges
between variables, so an SPN is accepted only by `separated`, `why`, `markov_blanket`, `independences` and as the `of`
of `is_imap`. For the rest, convert it first.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
