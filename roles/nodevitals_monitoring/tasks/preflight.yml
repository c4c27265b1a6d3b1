---
- name: Refuse variables that cannot work
  vars:
    __nodevitals_monitoring_complaints: "{{ lookup('ansible.builtin.template', 'complaints.txt.j2').splitlines() | select }}"
  ansible.builtin.assert:
    quiet: true
    that: __nodevitals_monitoring_complaints == []
    fail_msg: "{{ __nodevitals_monitoring_complaints | join(' ') }}"

- name: Look for what must be installed already
  become: true
  vars:
    __nodevitals_monitoring_needs:
      prometheus:
        - "{{ nodevitals_monitoring_prometheus_config }}"
        - >-
          {{ [nodevitals_monitoring_prometheus_config | dirname]
             | product(__nodevitals_monitoring_kubeconfig_clusters | map(attribute='kubeconfig')) | map('path_join') }}
      alertmanager: "{{ nodevitals_monitoring_alertmanager_config }}"
      grafana: "{{ nodevitals_monitoring_grafana_provisioning_dir }}"
      operator: []
  ansible.builtin.stat:
    path: "{{ item }}"
    follow: true
    get_checksum: false
  loop: "{{ nodevitals_monitoring_components | map('extract', __nodevitals_monitoring_needs) | flatten }}"
  register: __nodevitals_monitoring_needed
  when: __nodevitals_monitoring_present

- name: Refuse a host that lacks it
  vars:
    __nodevitals_monitoring_missing: >-
      {{ __nodevitals_monitoring_needed.results | rejectattr('stat.exists') | map(attribute='item') }}
  ansible.builtin.assert:
    quiet: true
    that: __nodevitals_monitoring_missing == []
    fail_msg: >-
      This host has no {{ __nodevitals_monitoring_missing | join(' and no ') }}. The role configures programs that are
      installed already: install what is missing, or correct the path or nodevitals_monitoring_components.
  when: __nodevitals_monitoring_present
  # In a dry run, an earlier play may have yet to install it.
  ignore_errors: "{{ ansible_check_mode }}"
