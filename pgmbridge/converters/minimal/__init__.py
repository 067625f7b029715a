"""`minimal=True`: the sparsest Bayesian network that can be found for a distribution, from its numbers alone.

`starts` gives some network with the same distribution, and `thinning` deletes arcs by exact tests of independence.
`determinism` lets a function of some parents take their place. `route` puts these together.

A dependence that changes no log-probability by more than 1e-11 counts as none. In a clique of over ten variables, not
every conditioning set is tried. A network too wide for a junction tree of 200 million entries loses only the arcs that
each table, read alone, does not need.
"""
