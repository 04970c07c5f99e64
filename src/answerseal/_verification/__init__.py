"""Public keys, and the verifiers that use them."""
