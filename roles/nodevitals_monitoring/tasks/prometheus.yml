---
- name: Check the rules
  when: __nodevitals_monitoring_present
  block:
    # Not by `validate`, which a dry run skips.
    - name: Have promtool check the rules
      ansible.builtin.command:
        argv: ["{{ nodevitals_monitoring_promtool }}", check, rules, /dev/stdin]
        stdin: "{{ lookup('ansible.builtin.template', 'rules.yml.j2') }}"
      register: __nodevitals_monitoring_checked
      check_mode: false
      changed_when: false
      failed_when: false

    - name: Refuse rules that promtool has not passed
      vars:
        __nodevitals_monitoring_verdict: "{{ __nodevitals_monitoring_checked.stderr | truncate(400) }}"
      ansible.builtin.assert:
        quiet: true
        that: __nodevitals_monitoring_checked.rc == 0
        fail_msg: >-
          {{ 'promtool refuses the rules, so look at the selectors: ' ~ __nodevitals_monitoring_verdict
             if __nodevitals_monitoring_verdict
             else nodevitals_monitoring_promtool ~ ' cannot be run: install it, or set nodevitals_monitoring_promtool.' }}
      ignore_errors: "{{ ansible_check_mode and not __nodevitals_monitoring_verdict }}" # noqa: ignore-errors

- name: See to discovery
  ansible.builtin.import_tasks: discovery.yml

- name: Install our own files
  when: __nodevitals_monitoring_present
  block:
    - name: Make our folder beside prometheus.yml
      ansible.builtin.file:
        path: "{{ __nodevitals_monitoring_prometheus_dir }}"
        state: directory
        mode: "0755"

    - name: Write the jobs, for scrape_config_files
      ansible.builtin.copy:
        content: "scrape_configs:\n{{ lookup('ansible.builtin.template', 'scrape_configs.yml.j2') or '' }}"
        dest: "{{ __nodevitals_monitoring_prometheus_dir }}/scrape.yml"
        mode: "0644"
        validate: "{{ nodevitals_monitoring_promtool | quote | replace('%', '%%') }} check config --syntax-only %s"
      notify: Reload Prometheus

    - name: Write the rules
      ansible.builtin.template:
        src: rules.yml.j2
        dest: "{{ __nodevitals_monitoring_prometheus_dir }}/rules.yml"
        mode: "0644"
      notify: Reload Prometheus

- name: Edit prometheus.yml
  vars:
    __nodevitals_monitoring_edit:
      path: "{{ nodevitals_monitoring_prometheus_config }}"
      wanted: "{{ __nodevitals_monitoring_present and nodevitals_monitoring_prometheus_edit | bool }}"
      lists:
        rule_files: "- nodevitals/rules.yml"
        scrape_configs: "{{ lookup('ansible.builtin.template', 'scrape_configs.yml.j2') or '' }}"
      # The copy that is checked lies elsewhere, where relative paths lead nowhere.
      check: ["{{ nodevitals_monitoring_promtool }}", check, config, --syntax-only]
      notify: Reload Prometheus
  ansible.builtin.import_tasks: edit.yml

- name: Remove our own files
  when: not __nodevitals_monitoring_present
  block:
    - name: List our folder
      ansible.builtin.find:
        paths: ["{{ __nodevitals_monitoring_prometheus_dir }}"]
        excludes: [rules.yml, scrape.yml, discover.sh, targets]
        file_type: any
        hidden: true
      register: __nodevitals_monitoring_foreign

    - name: Remove it, or just our files if somebody keeps others there
      ansible.builtin.file:
        path: "{{ __nodevitals_monitoring_prometheus_dir }}{{ item }}"
        state: absent
      loop: "{{ ['/rules.yml', '/scrape.yml'] if __nodevitals_monitoring_foreign.matched else [''] }}"
      notify: Reload Prometheus

- name: Reload now, since a later failure would lose the reload for good
  ansible.builtin.meta: flush_handlers
