---
- name: Manage nodevitals in the cluster
  module_defaults:
    ansible.builtin.command: {expand_argument_vars: false}
    group/kubernetes.core.k8s:
      kubeconfig: "{{ nodevitals_cluster_kubeconfig | expanduser or omit }}"
      context: "{{ nodevitals_cluster_context or omit }}"
  block:
    - name: Preflight
      ansible.builtin.import_tasks: preflight.yml

    - name: Remove the objects that are not wanted
      ansible.builtin.import_tasks: prune.yml

    - name: Install
      ansible.builtin.import_tasks: install.yml
      when: nodevitals_cluster_state == 'present'

    - name: Remove what the processes that are gone have written
      ansible.builtin.import_tasks: cleanup.yml
