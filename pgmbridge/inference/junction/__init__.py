"""Junction-tree propagation, which never stores a clique's table unless it will be used many times.

Read `engine` first. A question's `summation` starts from a `problem`, which drops the barren nodes and plans an
elimination. The plan becomes a `tree` of cliques, and the tree a `program` of index maps. A `propagation` runs the
program's two `sweeps`, collect and distribute, each step of which is one `contraction`. If memory is short, `slicing`
conditions on a cutset or runs the tree in `stages`. A model that is asked many questions gets a `calibration` when
`reuse` says so, rows of data run as `batches`, and `maximization` puts max in place of sum.
"""
