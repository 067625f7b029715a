"""Gibbs sampling. Start with `update`, which holds the Gibbs update of one variable of a network.

There are three sweeps: of a network (`update`, planned by `sweep` and `blocking`), of a circuit (`circuit_chains`) and
of an RBM (`layers`). `run` starts the chains and judges whether they have mixed.
"""
