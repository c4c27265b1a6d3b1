"""Finds what Kubernetes misses on a Ready node.

The command, its settings and what it publishes are the public surface; these modules are not.
"""

__version__ = "0.1.0"
