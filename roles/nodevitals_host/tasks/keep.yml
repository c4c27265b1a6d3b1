---
- name: Copy the files that passed
  ansible.builtin.copy:
    remote_src: true
    src: "{{ item.item.value }}"
    dest: "{{ __nodevitals_host_last_good }}/{{ item.item.key }}"
    mode: "0644"
  diff: false
  loop: "{{ __nodevitals_host_compared.results | rejectattr('rc', 'eq', 0) }}"
  loop_control: {label: "{{ item.item.value }}"}

- name: Put the command on the PATH
  ansible.builtin.file:
    src: "{{ __nodevitals_host_release }}/bin/nodevitals"
    dest: /usr/local/bin/nodevitals
    state: link

- name: Find the other releases
  ansible.builtin.find:
    paths: ["{{ __nodevitals_host_releases }}"]
    file_type: directory
    excludes: ["{{ __nodevitals_host_release | basename }}"]
  register: __nodevitals_host_others

- name: Remove them
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  diff: false
  loop: "{{ __nodevitals_host_others.files | map(attribute='path') }}"
