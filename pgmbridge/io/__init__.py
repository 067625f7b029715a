"""Files and exchange with other libraries. Names load on first use; `__init__.pyi` lists them.

A file past one of these limits is refused. So is one that would not fit `pgmbridge.settings.memory`, for which a
model's text counts as 16 bytes per character.

| What | Limit |
|---|---|
| Size of a `.gz` file, decompressed | 500 MB |
| Table entries in a file, with those that default rows and sparse tables imply | 200 million |
| Variables in one table | 60 |
| States in all, where a file gives only their number | 5 million; in Netica 5,000 a node |
| Edges that are added to make a circuit complete | 20 million |
| Nesting | In XML 100 levels, with no entities; in JSON Python's recursion limit |

Readers mend what other programs commonly write. A distribution within 0.015 of 1 is renormalised, a probability above
−10⁻⁶ is 0, and a row of zeros is accepted if its case cannot occur. Unnamed states are named after their values or
intervals, such as `30-50`. A sum whose children lack some of its variables is smoothed, which changes no value.

Writers give an RBM as its factors and a circuit with normalised sums. A Markov network's constant becomes flat factors,
so that other programs find the same partition function.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
