---
- name: Manage the agent on this host
  module_defaults:
    ansible.builtin.command: {expand_argument_vars: false}
  block:
    - name: Preflight
      ansible.builtin.import_tasks: preflight.yml

    - name: Install
      when: nodevitals_host_state == 'present'
      block:
        - name: Check the host and the cluster
          ansible.builtin.import_tasks: survey.yml

        - name: Build the release's virtual environment
          ansible.builtin.import_tasks: release.yml

        - name: Give the host a token
          ansible.builtin.import_tasks: token.yml

        - name: Switch over, or return to what last passed the gate
          ansible.builtin.import_tasks: switch.yml

    - name: Remove
      ansible.builtin.import_tasks: remove.yml
      when: nodevitals_host_state == 'absent'
