"""New structures from old: conditioned on evidence, or with variables summed out. Variables are positions."""
