"""Along the training of a network, and across the sources of its randomness."""
