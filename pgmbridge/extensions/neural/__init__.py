"""SPNs as PyTorch modules."""
