# All that the controller needs of the API. The cluster tests run it with exactly this.
apiVersion: v1
kind: Namespace
metadata: {name: nodevitals}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodevitals-controller, namespace: nodevitals}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodevitals-controller}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [daemonsets], verbs: [list, watch]}
  # For the markers check alone. Writing NodePodProbes is the right to run commands in pods.
  - {apiGroups: [apps.kruise.io], resources: [podprobemarkers], verbs: [list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [podprobemarkers/status], verbs: [patch]}
  - {apiGroups: [apps.kruise.io], resources: [nodepodprobes], verbs: [list, watch, create, patch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [kruise-controller-manager], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodevitals-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodevitals-controller}
subjects: [{kind: ServiceAccount, name: nodevitals-controller, namespace: nodevitals}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodevitals-controller, namespace: nodevitals}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodevitals-controller], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nodevitals-dns-verdict], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodevitals-controller, namespace: nodevitals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodevitals-controller}
subjects: [{kind: ServiceAccount, name: nodevitals-controller, namespace: nodevitals}]
