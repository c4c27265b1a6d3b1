"""The Grafana dashboards, and their generator."""
