"""Exact inference on restricted Boltzmann machines."""
