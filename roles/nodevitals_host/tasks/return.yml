---
- name: Note why it failed
  vars:
    failure: "{{ ansible_failed_result.results | default([ansible_failed_result]) | select('failed') | first }}"
    is_page: "{{ failure.status | default(0) == 503 }}"
  ansible.builtin.set_fact:
    __nodevitals_host_failure: >-
      {{ ansible_failed_task.name }}: {{ (failure.content if is_page else failure.stderr | default(failure.msg) | default('')) | trim }}

- name: Read the agent's last words
  ansible.builtin.command:
    argv: [journalctl, --unit=nodevitals-agent.service, --lines=20, --output=cat, --no-pager]
  register: __nodevitals_host_journal
  changed_when: false
  failed_when: false
  when: __nodevitals_host_started is defined

- name: See whether anything has passed before
  ansible.builtin.stat:
    path: "{{ __nodevitals_host_last_good }}/nodevitals-agent.service"
  register: __nodevitals_host_previous

- name: Put its files back
  ansible.builtin.copy:
    remote_src: true
    src: "{{ __nodevitals_host_last_good }}/{{ item.key }}"
    dest: "{{ item.value }}"
    mode: "0644"
  loop: "{{ __nodevitals_host_files | dict2items }}"
  loop_control: {label: "{{ item.value }}"}
  when: __nodevitals_host_previous.stat.exists

- name: Put its token back
  ansible.builtin.copy:
    content: "{{ __nodevitals_host_old_token.content | b64decode }}"
    dest: "{{ __nodevitals_host_token }}"
    mode: "0600"
  diff: false
  no_log: true
  # The play may have been aimed at another node or cluster, for which the old token was rightly refused.
  when: __nodevitals_host_new_token is changed and __nodevitals_host_old_token.content | default('') != '' and __nodevitals_host_moved

- name: Run it again, or else stop the agent
  ansible.builtin.systemd_service:
    name: nodevitals-agent.service
    daemon_reload: true
    enabled: "{{ __nodevitals_host_previous.stat.exists }}"
    state: "{{ 'restarted' if __nodevitals_host_previous.stat.exists else 'stopped' }}"
  # An agent that this play did not touch is left to run.
  when: __nodevitals_host_started is defined and (__nodevitals_host_started is changed or __nodevitals_host_started is failed)

- name: Stop the rollout
  ansible.builtin.fail:
    msg:
      - "{{ inventory_hostname }} failed at: {{ __nodevitals_host_failure }}"
      - "{{ 'Its previous version and settings are back in place.' if __nodevitals_host_previous.stat.exists else 'It runs no agent.' }}"
      - "{{ __nodevitals_host_journal.stdout_lines | default([]) }}"
