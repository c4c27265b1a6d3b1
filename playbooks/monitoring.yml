---
- name: Manage nodevitals in the monitoring stack
  hosts: nodevitals_monitoring
  gather_facts: false
  roles:
    - nodevitals_monitoring
