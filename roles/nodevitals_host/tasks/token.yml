---
# The agent renews its token itself. The role steps in only where there is none that the API takes for this node.
- name: Read the host's token
  ansible.builtin.slurp:
    src: "{{ __nodevitals_host_token }}"
  register: __nodevitals_host_old_token
  failed_when: false
  no_log: true

- name: Ask the API whose it is
  delegate_to: localhost
  become: false
  vars:
    review: {apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: "{{ __nodevitals_host_old_token.content | b64decode | trim }}"}}
  ansible.builtin.command:
    argv: "{{ __nodevitals_host_kubectl + ['create', '--validate=false', '--filename=-', '--output=jsonpath={.status.user}'] }}"
    stdin: "{{ review | to_json }}"
  register: __nodevitals_host_review
  check_mode: false
  changed_when: false
  failed_when: false
  no_log: true
  when: __nodevitals_host_old_token.content | default('') != ''

- name: Replace it
  vars:
    user: "{{ __nodevitals_host_review.stdout | default('{}', true) | from_json }}"
  when: >-
    user.username | default('') != 'system:serviceaccount:' ~ nodevitals_host_namespace ~ ':' ~ __nodevitals_host_account
    or user.extra['authentication.kubernetes.io/node-name'] | default([]) != [__nodevitals_host_node]
  block:
    - name: Ask for a token that is bound to the Node
      delegate_to: localhost
      become: false
      ansible.builtin.command:
        argv: >-
          {{ __nodevitals_host_kubectl + ['create', 'token', __nodevitals_host_account, '--bound-object-kind=Node']
             + ['--bound-object-name=' ~ __nodevitals_host_node, '--duration=' ~ nodevitals_host_token_hours | int ~ 'h'] }}
      register: __nodevitals_host_new_token
      changed_when: true
      failed_when: false
      no_log: true

    - name: Say why there is none
      ansible.builtin.fail:
        msg: "{{ __nodevitals_host_new_token.stderr | default('') }} Binding a token to a Node takes Kubernetes 1.31."
      when: __nodevitals_host_new_token.rc | default(0) != 0

    - name: Create its folder
      ansible.builtin.file:
        path: "{{ __nodevitals_host_token | dirname }}"
        state: directory
        mode: "0700"

    - name: Store it
      ansible.builtin.copy:
        content: "{{ __nodevitals_host_new_token.stdout | default('') }}"
        dest: "{{ __nodevitals_host_token }}"
        mode: "0600"
      diff: false
      no_log: true
