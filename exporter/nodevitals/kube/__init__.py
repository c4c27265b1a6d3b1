"""The Kubernetes API: a client, watches, and the sinks that write to it."""
