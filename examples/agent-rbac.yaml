# All that the agent needs of the API. The cluster tests run it with exactly this.
# It has a namespace of its own: in kube-system, the right to write Leases would reach the control plane's.
apiVersion: v1
kind: Namespace
metadata: {name: nodevitals}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodevitals-agent, namespace: nodevitals}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodevitals-agent}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # The kubelet's pod list. Before Kubernetes 1.33 that takes nodes/proxy, which also allows exec on every node.
  - {apiGroups: [""], resources: [nodes/pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods, services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [nodepodprobes], verbs: [list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [nodepodprobes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodevitals-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodevitals-agent}
subjects: [{kind: ServiceAccount, name: nodevitals-agent, namespace: nodevitals}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodevitals-agent, namespace: nodevitals}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodevitals-agent, namespace: nodevitals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodevitals-agent}
subjects: [{kind: ServiceAccount, name: nodevitals-agent, namespace: nodevitals}]
