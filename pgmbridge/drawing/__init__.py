"""Pictures of models and of work on them. Names load on first use; `__init__.pyi` lists them.

A model that is too large to read is shown in part: around the evidence or, without any, around the variable with the
most neighbours. `limit` sets the number of nodes, up to 2,000.

| Picture | Whole up to | Beyond that |
|---|---|---|
| Network or graph | 120 variables and 600 edges | 40 variables, or fewer if they are densely joined |
| RBM | 32 units | The 20 with the strongest weights |
| SPN | 90 nodes, 32 leaves and 450 edges | Regions; for "values", "mpe" or a fault, 24 nodes |
| Regions | 80 | The top 30, or with `around` those that hold the variable |
| Junction tree | 60 cliques | 20 around the largest |
| Decision diagrams | 12 variables, 30 nodes each | Those that `around` names |
| Tables | 60, with 16 rows of each | Those of 20 variables |
| Bars | 6 states | The five likeliest, and the total of the rest |

In an SPN of more than 24 nodes, a sum of indicators is one box with a weight per state. Where weights would be too
crowded to read, the thickness of the edges stands for them. A name longer than 26 characters loses its middle, unless
that tells it from another; in SVG, hovering shows all of it.

Lines use Okabe and Ito's colours and fills use Paul Tol's light scheme, both made for colour-blind readers. Text is set
in Helvetica, Arial or Liberation Sans, or else in Matplotlib's DejaVu Sans. PNG has three pixels per point.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
