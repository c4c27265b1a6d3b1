---
- name: Reload Prometheus
  become: true
  ansible.builtin.command:
    argv: "{{ nodevitals_monitoring_prometheus_reload }}"
  changed_when: true
  when: nodevitals_monitoring_prometheus_reload != []

- name: Reload Alertmanager
  become: true
  ansible.builtin.command:
    argv: "{{ nodevitals_monitoring_alertmanager_reload }}"
  changed_when: true
  when: nodevitals_monitoring_alertmanager_reload != []

- name: Restart Grafana
  become: true
  ansible.builtin.command:
    argv: "{{ nodevitals_monitoring_grafana_reload }}"
  changed_when: true
  when: nodevitals_monitoring_grafana_reload != []
