"""The four views of this node's pods, and the cache that holds them."""
