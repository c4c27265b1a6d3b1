---
# An account goes with its workload, so a pod that is slow to stop can write nothing more.
- name: Delete objects
  vars:
    wanted: "{{ __nodevitals_cluster_wanted | map(attribute='kind') | zip(__nodevitals_cluster_wanted | map(attribute='metadata')) }}"
    unwanted: >-
      [{% for each in __nodevitals_cluster_possible | reverse if [each.kind, each.metadata] not in wanted | map('list') %}
      {{ {'apiVersion': each.apiVersion, 'kind': each.kind, 'metadata': each.metadata} | to_json }},
      {% endfor %}]
  kubernetes.core.k8s:
    state: absent
    definition: "{{ unwanted | from_yaml }}"
  when: unwanted | from_yaml != []
