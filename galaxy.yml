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
# Only what is listed, so that no kubeconfig or virtual environment in a clone is ever packed.
manifest:
  omit_default_directives: true
  directives:
    - include LICENSE README.md constraints.txt meta/runtime.yml playbooks/*.yml dashboards/*.json
    - graft roles
    - recursive-include plugins *.py
