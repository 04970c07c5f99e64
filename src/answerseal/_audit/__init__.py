"""The audit of an export. It needs public keys, and neither a store nor the network."""
