"""The kinds of statement. Each adds a few ops to a kernel that is being built."""
