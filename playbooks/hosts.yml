---
- name: Manage the nodevitals agent on hosts
  hosts: nodevitals_hosts
  become: true
  gather_facts: false
  # One host first, then batches. A host that fails its gate stops the rollout.
  serial: "{{ nodevitals_serial | default([1, '10%']) }}"
  max_fail_percentage: 0
  roles:
    - nodevitals_host
