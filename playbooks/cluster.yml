---
- name: Manage nodevitals in a Kubernetes cluster
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    # Not a Python that Ansible discovers: this one has the nodevitals and kubernetes packages.
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  roles:
    - nodevitals_cluster
