"""The few types that every layer shares, and the files that hold them."""
