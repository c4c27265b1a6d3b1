---
- name: Install the dashboards
  when: __nodevitals_monitoring_present
  block:
    - name: Make the dashboards' folder
      ansible.builtin.file:
        path: "{{ __nodevitals_monitoring_grafana_dir }}"
        state: directory
        mode: "0755"

    - name: Find the dashboards of other versions
      ansible.builtin.find:
        paths: ["{{ __nodevitals_monitoring_grafana_dir }}"]
        patterns: ["*.json"]
        excludes: "{{ __nodevitals_monitoring_dashboards | map('basename') }}"
      register: __nodevitals_monitoring_outdated

    - name: Remove them
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ __nodevitals_monitoring_outdated.files | map(attribute='path') }}"

    - name: Copy the dashboards
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ __nodevitals_monitoring_grafana_dir }}/{{ item | basename }}"
        mode: "0644"
      loop: "{{ __nodevitals_monitoring_dashboards }}"
      loop_control: {label: "{{ item | basename }}"}

    - name: Tell Grafana of the folder
      ansible.builtin.template:
        src: grafana_provider.yml.j2
        dest: "{{ __nodevitals_monitoring_grafana_dir }}.yml"
        mode: "0644"
      notify: Restart Grafana

- name: Remove the dashboards
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["{{ __nodevitals_monitoring_grafana_dir }}.yml", "{{ __nodevitals_monitoring_grafana_dir }}"]
  when: not __nodevitals_monitoring_present
  notify: Restart Grafana

- name: Restart now, since a later failure would lose the restart for good
  ansible.builtin.meta: flush_handlers
