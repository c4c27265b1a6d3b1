---
__nodevitals_host_node: "{{ nodevitals_host_node_name or ansible_facts.nodename | lower }}"
__nodevitals_host_releases: /opt/nodevitals/releases
__nodevitals_host_last_good: /opt/nodevitals/last-good
__nodevitals_host_token: /var/lib/nodevitals/token
# Together they decide what runs, so a return to the previous version is a copy of these three.
__nodevitals_host_files:
  kubeconfig: /etc/nodevitals/kubeconfig
  agent.yaml: /etc/nodevitals/agent.yaml
  nodevitals-agent.service: /etc/systemd/system/nodevitals-agent.service

# Whether the play has named another node, namespace or cluster than the files did.
__nodevitals_host_moved: >-
  {{ '"username"' in __nodevitals_host_review.stdout | default('') or __nodevitals_host_written.results.0 is changed }}

__nodevitals_host_account: nodevitals-host-agent
__nodevitals_host_api_flags:
  - --kubeconfig={{ nodevitals_host_kubeconfig | expanduser }}
  - --context={{ nodevitals_host_context }}
  - --namespace={{ nodevitals_host_namespace }}
__nodevitals_host_kubectl: "{{ ['kubectl', '--request-timeout=30s'] + __nodevitals_host_api_flags }}"

__nodevitals_host_url: >-
  http://{{ '[' ~ nodevitals_host_address ~ ']' if ':' in nodevitals_host_address else nodevitals_host_address or 'localhost' }}:{{ nodevitals_host_port }}
__nodevitals_host_own_settings:
  node-name: "{{ __nodevitals_host_node }}"
  namespace: "{{ nodevitals_host_namespace }}"
  checks: "{{ nodevitals_host_checks }}"
  listen: "{{ '[' ~ nodevitals_host_address ~ ']' if ':' in nodevitals_host_address else nodevitals_host_address }}:{{ nodevitals_host_port }}"
  kubeconfig: /etc/nodevitals/kubeconfig
  renew-token: "{{ __nodevitals_host_token }}"
