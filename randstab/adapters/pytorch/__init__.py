"""Users' PyTorch modules as randomized algorithms."""
