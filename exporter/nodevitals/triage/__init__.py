"""One look, for the person who was paged: `check` at a node, and `status` at the cluster."""
