"""SPNs with decisions and utilities."""
