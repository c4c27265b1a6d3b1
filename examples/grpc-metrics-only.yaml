# With neither podConditionType nor markerPolicy, a probe leaves its pods as they are. It feeds
#   nodevitals_probe_success{probe="orders#health"}
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {name: orders}
spec:
  selector:
    matchLabels: {app: orders}
  probes:
    - name: health
      containerName: app
      probe:
        grpc: {port: 9000}
        periodSeconds: 5
        timeoutSeconds: 3
