"""The MLP, and the gradient training that it shares with users' modules."""
