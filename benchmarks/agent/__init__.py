"""The agent on a full node, beside blackbox_exporter and the kubelet's prober. Run: python -m benchmarks.agent"""
