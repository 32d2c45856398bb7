"""Features, and the one mechanism that infers, widens and casts the types of columns."""
