---
# As one archive: file by file, each wheel would take three round trips.
- name: Make room for an archive
  delegate_to: localhost
  become: false
  ansible.builtin.tempfile:
    suffix: .tar
  register: __nodevitals_host_archive

- name: Send the archive
  block:
    - name: Pack the wheels  # noqa: command-instead-of-module (ansible-core has no module that packs)
      delegate_to: localhost
      become: false
      ansible.builtin.command:
        chdir: "{{ nodevitals_host_offline_wheels | expanduser | realpath }}"
        argv: [tar, -chf, "{{ __nodevitals_host_archive.path }}", .]
      changed_when: true

    - name: Copy it
      ansible.builtin.copy:
        src: "{{ __nodevitals_host_archive.path }}"
        dest: "{{ __nodevitals_host_release }}/wheels/offline.tar"
        mode: "0644"
      diff: false

    - name: Unpack it
      ansible.builtin.command:
        chdir: "{{ __nodevitals_host_release }}/wheels"
        argv: [../bin/python, -m, tarfile, --extract, offline.tar, offline]
      changed_when: true
  always:
    - name: Remove the archive here
      delegate_to: localhost
      become: false
      ansible.builtin.file:
        path: "{{ __nodevitals_host_archive.path }}"
        state: absent
      diff: false
