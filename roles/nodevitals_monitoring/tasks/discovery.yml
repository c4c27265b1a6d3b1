---
# Debian builds Prometheus without its Kubernetes discovery. There, a service lists the pods into files with kubectl.
- name: Ask promtool whether this build can discover pods
  ansible.builtin.command:
    argv: ["{{ nodevitals_monitoring_promtool }}", check, config, --syntax-only, /dev/stdin]
    stdin: "scrape_configs: [{job_name: pods, kubernetes_sd_configs: []}]"
  register: __nodevitals_monitoring_native
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install discovery by kubectl
  when: __nodevitals_monitoring_by_kubectl
  block:
    - name: Look for kubectl
      ansible.builtin.command:
        argv: ["{{ nodevitals_monitoring_kubectl }}", version, --client]
      register: __nodevitals_monitoring_kubectl
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Refuse a host without it
      ansible.builtin.assert:
        quiet: true
        that: __nodevitals_monitoring_kubectl.rc == 0
        fail_msg: >-
          This Prometheus cannot discover pods by itself, and {{ nodevitals_monitoring_kubectl }} cannot be run to do
          it: install kubectl, or set nodevitals_monitoring_kubectl.
      ignore_errors: "{{ ansible_check_mode }}"

    - name: Make the folder for its lists
      ansible.builtin.file:
        path: "{{ __nodevitals_monitoring_prometheus_dir }}/targets"
        state: directory
        owner: "{{ nodevitals_monitoring_discovery_user or omit }}"
        mode: "0755"

    - name: Write its script
      ansible.builtin.template:
        src: discover.sh.j2
        dest: "{{ __nodevitals_monitoring_prometheus_dir }}/discover.sh"
        mode: "0755"
        validate: sh -n %s
      register: __nodevitals_monitoring_script

- name: Run it as a service
  when: __nodevitals_monitoring_by_kubectl and nodevitals_monitoring_discovery_user != ''
  block:
    - name: Write its unit
      ansible.builtin.template:
        src: nodevitals-discovery.service.j2
        dest: "{{ __nodevitals_monitoring_unit }}"
        mode: "0644"
      register: __nodevitals_monitoring_written

    - name: Start it
      ansible.builtin.systemd_service:
        name: nodevitals-discovery
        enabled: true
        daemon_reload: "{{ __nodevitals_monitoring_written is changed }}"
        state: "{{ 'restarted' if __nodevitals_monitoring_written is changed or __nodevitals_monitoring_script is changed else 'started' }}"
      when: not (ansible_check_mode and __nodevitals_monitoring_written is changed)

    - name: Wait for its first lists
      ansible.builtin.wait_for:
        path: "{{ __nodevitals_monitoring_prometheus_dir }}/targets/{{ item.get('name') or 'pods' }}.yml"
        timeout: 60
        msg: >-
          The user {{ nodevitals_monitoring_discovery_user }} cannot list the pods with {{ item.kubeconfig }}:
          see journalctl -u nodevitals-discovery.
      loop: "{{ __nodevitals_monitoring_kubeconfig_clusters }}"
      when: not ansible_check_mode

- name: Look for a service that is not wanted
  ansible.builtin.stat:
    path: "{{ __nodevitals_monitoring_unit }}"
  register: __nodevitals_monitoring_unwanted
  when: not __nodevitals_monitoring_by_kubectl and nodevitals_monitoring_discovery_user != ''

- name: Remove the service
  when: __nodevitals_monitoring_unwanted is not skipped and __nodevitals_monitoring_unwanted.stat.exists
  block:
    - name: Stop it
      ansible.builtin.systemd_service:
        name: nodevitals-discovery
        enabled: false
        state: stopped

    - name: Forget any failure of it  # noqa: command-instead-of-module (the module has no reset-failed)
      ansible.builtin.command: systemctl reset-failed nodevitals-discovery
      changed_when: false
      # systemd has already forgotten a unit that did not fail.
      failed_when: false

    - name: Remove its unit
      ansible.builtin.file:
        path: "{{ __nodevitals_monitoring_unit }}"
        state: absent

- name: Remove the script and its lists
  ansible.builtin.file:
    path: "{{ __nodevitals_monitoring_prometheus_dir }}/{{ item }}"
    state: absent
  loop: [discover.sh, targets]
  when: not __nodevitals_monitoring_by_kubectl
