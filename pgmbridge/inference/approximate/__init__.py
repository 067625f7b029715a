"""What the samplers and the variational methods share: the question, the model under evidence, and the diagnostics."""
