"""Junction-tree propagation, two tables at a time.

Read `engine` first. A question's `summation` starts from a `problem`, which drops the barren nodes and plans an
elimination. The plan becomes a binary `tree` of joins, and the tree a `program` of index maps. A `propagation` runs the
program's two `sweeps`, collect and distribute, each step of which is one `contraction`. If memory is short, `slicing`
conditions on a cutset or runs the tree in `stages`. A model that is asked many questions keeps its tree when `reuse`
says so, and `pruning` drops its zeros. Rows of data run as `batches`, and `maximization` puts max in place of sum.
"""
