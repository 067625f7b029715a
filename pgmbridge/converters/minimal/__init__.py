"""`minimal=True`: the sparsest Bayesian network that can be found for a distribution, from its numbers alone.

`starts` gives some network with the same distribution, and `thinning` deletes arcs by exact tests of independence.
`determinism` lets a function of some parents take their place. `route` puts these together.
"""
