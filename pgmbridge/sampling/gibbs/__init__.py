"""Gibbs sampling of networks, circuits and RBMs."""
