---
# Keeps our items in the lists of a file that is the user's. It may hold secrets, so no log or diff shows it.
- name: Look at {{ __nodevitals_monitoring_edit.path }}
  ansible.builtin.stat:
    path: "{{ __nodevitals_monitoring_edit.path }}"
    follow: true
    get_checksum: false
  register: __nodevitals_monitoring_file

- name: Edit it, if it is there
  when: __nodevitals_monitoring_file.stat.exists
  block:
    - name: Read {{ __nodevitals_monitoring_edit.path }}
      ansible.builtin.slurp:
        src: "{{ __nodevitals_monitoring_edit.path }}"
      register: __nodevitals_monitoring_stored
      no_log: true

    - name: Set the marked items in {{ __nodevitals_monitoring_edit.path }}
      ansible.builtin.copy:
        content: >-
          {{ __nodevitals_monitoring_stored.content | b64decode | nodevitals.nodevitals.marked_list(
               __nodevitals_monitoring_edit.lists if __nodevitals_monitoring_edit.wanted
               else {}.fromkeys(__nodevitals_monitoring_edit.lists, '')) }}
        dest: "{{ __nodevitals_monitoring_edit.path }}"
        follow: true
        mode: "{{ __nodevitals_monitoring_file.stat.mode }}"
        backup: true
        validate: "{{ __nodevitals_monitoring_edit.check | map('quote') | join(' ') | replace('%', '%%') }} %s"
      diff: false
      notify: "{{ __nodevitals_monitoring_edit.notify }}"
