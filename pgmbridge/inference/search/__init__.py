"""The most probable assignments of a product of tables, even one that is too wide for a junction tree.

`questions` chooses the route. Read `complete` next. It raises a lower bound by `local` search and lowers an upper bound
by a `relaxation`, and drops the states that cannot beat the best assignment or that `dominance` rules out. What is left
goes to a junction tree, to `branching` or to an `integer` program. `marginal` does the same job when some variables
are summed out, and `ranking` lists the best few assignments.
"""
