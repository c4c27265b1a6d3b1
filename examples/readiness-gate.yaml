# A pod gets the Service's traffic only while a command in it succeeds.
# With a readinessGate, new pods do not become Ready unless the agent and the controller are running.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      readinessGates:
        - conditionType: example.com/stocked
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: busybox:1
          command: [sh, -c, "mkdir -p /tmp/www; echo ok >/tmp/www/stock; exec httpd -f -p 8080 -h /tmp/www"]
          ports:
            - {name: web, containerPort: 8080}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports:
    - {port: 80, targetPort: web}
---
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app: shop}
  probes:
    - name: stocked
      containerName: app
      probe:
        exec:
          command: [cat, /tmp/www/stock]
        timeoutSeconds: 5
        successThreshold: 2
        failureThreshold: 2
      podConditionType: example.com/stocked
