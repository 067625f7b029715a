"""SPNs over sequences of any length."""
