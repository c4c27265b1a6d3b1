---
- name: Preflight
  ansible.builtin.import_tasks: preflight.yml

- name: Manage each component
  ansible.builtin.include_tasks:
    file: "{{ __nodevitals_monitoring_component }}.yml"
    apply:
      become: "{{ __nodevitals_monitoring_component != 'operator' }}"
  # Alertmanager first, so that no alert arrives before its route.
  loop: "{{ ['alertmanager', 'prometheus', 'grafana', 'operator'] | select('in', nodevitals_monitoring_components) }}"
  loop_control: {loop_var: __nodevitals_monitoring_component}
