"""Fixed experiments that bring their own data: one function each, giving a Result."""
