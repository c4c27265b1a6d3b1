---
- name: Read the checksum of the wheel
  delegate_to: localhost
  become: false
  ansible.builtin.stat:
    path: "{{ nodevitals_host_wheel | expanduser | realpath }}"
    checksum_algorithm: sha256
  register: __nodevitals_host_wheel

- name: Name the release by all that goes into it
  vars:
    contents:
      - "{{ __nodevitals_host_wheel.stat.checksum }}"
      - "{{ lookup('ansible.builtin.file', 'constraints.txt') }}"
      - "{{ nodevitals_host_python }} {{ __nodevitals_host_python.stdout.split('.')[:2] }}"
    version: "{{ (nodevitals_host_wheel | basename).split('-')[1] | regex_replace('[^0-9a-z.]', '') }}"
  ansible.builtin.set_fact:
    __nodevitals_host_release: "{{ __nodevitals_host_releases }}/{{ version }}-{{ (contents | join | hash('sha256'))[:12] }}"

- name: See whether it is complete
  ansible.builtin.stat:
    path: "{{ __nodevitals_host_release }}/complete"
  register: __nodevitals_host_complete

- name: Say what would be built
  ansible.builtin.debug:
    msg: "{{ __nodevitals_host_release }}"
  changed_when: true
  when: ansible_check_mode and not __nodevitals_host_complete.stat.exists

- name: Build it beside the one that runs
  when: not ansible_check_mode and not __nodevitals_host_complete.stat.exists
  block:
    - name: Create the virtual environment
      ansible.builtin.command:
        argv: ["{{ nodevitals_host_python }}", -m, venv, --clear, "{{ __nodevitals_host_release }}"]
      changed_when: true

    - name: Copy the wheel and the lock file
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ __nodevitals_host_release }}/wheels/"
        mode: "0644"
        directory_mode: "0755"
      diff: false
      loop: ["{{ __nodevitals_host_wheel.stat.path }}", constraints.txt]

    - name: Copy the dependencies
      ansible.builtin.import_tasks: offline.yml
      when: nodevitals_host_offline_wheels != ''

    - name: Install them
      ansible.builtin.command:
        chdir: "{{ __nodevitals_host_release }}/wheels"
        argv: >-
          {{ ['../bin/pip', 'install', '--quiet', '--no-cache-dir', '--disable-pip-version-check', '--constraint=constraints.txt']
             + (['--no-index', '--find-links=offline'] if nodevitals_host_offline_wheels else [])
             + [__nodevitals_host_wheel.stat.path | basename] }}
      changed_when: true

    - name: Remove the copies
      ansible.builtin.file:
        path: "{{ __nodevitals_host_release }}/wheels"
        state: absent
      diff: false

    - name: Mark it as complete
      ansible.builtin.file:
        path: "{{ __nodevitals_host_release }}/complete"
        state: touch
        mode: "0644"
