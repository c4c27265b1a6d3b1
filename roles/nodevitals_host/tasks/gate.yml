---
- name: Wait until the agent is ready
  ansible.builtin.uri:
    url: "{{ __nodevitals_host_url }}/readyz"
    use_proxy: false
    return_content: true
    timeout: 5
  register: __nodevitals_host_ready
  until: __nodevitals_host_ready.status == 200
  delay: 2
  retries: "{{ nodevitals_host_gate_timeout | int // 2 }}"

# That also tells our agent from a pod's that holds the port.
- name: Wait until it has renewed its token, and reads every source that it did before
  vars:
    metrics: "{{ __nodevitals_host_metrics.content | default('') }}"
    read_before: "{{ __nodevitals_host_before.content | default('') | regex_findall('source_up{source=.([a-z]+).} 1') }}"
  ansible.builtin.uri:
    url: "{{ __nodevitals_host_url }}/healthz/sources"
    use_proxy: false
    return_content: true
    timeout: 5
  register: __nodevitals_host_metrics
  until:
    - metrics is search('resource="serviceaccounts/token",result="success".*} [1-9]')
    - metrics | regex_findall('source_up{source=.([a-z]+).} 0') | intersect(read_before) == []
  delay: 2
  retries: "{{ nodevitals_host_gate_timeout | int // 2 }}"

- name: Name the sources that it cannot read
  vars:
    blind: "{{ __nodevitals_host_metrics.content | regex_findall('source_up{source=.([a-z]+).} 0') }}"
  ansible.builtin.debug:
    msg: "Warning: the agent cannot read: {{ blind | join(', ') }}. For the cause: journalctl --unit nodevitals-agent"
  when: blind != []
