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
- name: Wait until it has renewed its token
  ansible.builtin.uri:
    url: "{{ __nodevitals_host_url }}/metrics"
    use_proxy: false
    return_content: true
    timeout: 5
  register: __nodevitals_host_metrics
  until: __nodevitals_host_metrics.content | default('') is search('resource="serviceaccounts/token",result="success".*} [1-9]')
  delay: 2
  retries: "{{ nodevitals_host_gate_timeout | int // 2 }}"
