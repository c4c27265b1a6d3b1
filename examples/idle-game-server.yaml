# Scale the Deployment down, and the servers that have no players go first.
apiVersion: apps/v1
kind: Deployment
metadata: {name: game}
spec:
  replicas: 3
  selector:
    matchLabels: {app: game}
  template:
    metadata:
      labels: {app: game}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: server
          image: busybox:1
          # Stands for a game server, which keeps this file for as long as it has players.
          command: [sh, -c, "touch /tmp/players; sleep inf"]
---
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {name: game}
spec:
  selector:
    matchLabels: {app: game}
  probes:
    - name: idle
      containerName: server
      probe:
        exec:
          command: [test, "!", -e, /tmp/players]
        periodSeconds: 2
        timeoutSeconds: 5
      markerPolicy:
        - state: Succeeded
          labels: {example.com/idle: "true"}
          annotations: {controller.kubernetes.io/pod-deletion-cost: "-10"}
        - state: Failed
          labels: {example.com/idle: "false"}
          annotations: {controller.kubernetes.io/pod-deletion-cost: "10"}
