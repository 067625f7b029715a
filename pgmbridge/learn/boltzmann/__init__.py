"""Learning restricted Boltzmann machines."""
