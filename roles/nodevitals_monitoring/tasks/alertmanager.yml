---
- name: Edit alertmanager.yml
  vars:
    __nodevitals_monitoring_edit:
      path: "{{ nodevitals_monitoring_alertmanager_config }}"
      wanted: "{{ __nodevitals_monitoring_present }}"
      lists:
        route.routes: "{{ lookup('ansible.builtin.template', 'routes.yml.j2') }}"
        inhibit_rules: "{{ lookup('ansible.builtin.template', 'inhibit_rules.yml.j2') }}"
      check: ["{{ nodevitals_monitoring_amtool }}", check-config]
      notify: Reload Alertmanager
  ansible.builtin.import_tasks: edit.yml

- name: Reload now, since a later failure would lose the reload for good
  ansible.builtin.meta: flush_handlers
