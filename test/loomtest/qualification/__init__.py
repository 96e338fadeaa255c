"""Records the suite with which anyone who has a GPU can qualify the compiler on it."""
