---
namespace: nodevitals
name: nodevitals
version: 0.1.0
description: Deploys nodevitals in a cluster, on hosts, and into a Prometheus stack
readme: README.md
authors: [The nodevitals developers]
license_file: LICENSE
tags: [monitoring, prometheus, kubernetes]
dependencies:
  kubernetes.core: ">=6.2.0"
build_ignore: [".*", benchmarks, dist, exporter, tests, Containerfile, Makefile, pyproject.toml, "*/__pycache__"]
