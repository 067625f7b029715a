"""Approximations by optimisation: loopy belief propagation, mean field and mini-buckets."""
