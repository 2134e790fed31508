# Build the Dockerfile, push it, and put its name in `image`. The service is reachable only inside the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: soma-zoo
spec:
  replicas: 2
  selector:
    matchLabels: {app: soma-zoo}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: soma-zoo}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      containers:
        - name: serving
          image: soma-zoo-serving:0.1.0
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The ports open only when every model is loaded and warmed up.
          startupProbe:
            httpGet: {path: /v1/models/age-fast, port: rest}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v1/models/age-fast, port: rest}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 20
          lifecycle:
            preStop:  # time for the service to stop sending, and for requests under way to end
              exec: {command: [sleep, "15"]}
---
apiVersion: v1
kind: Service
metadata:
  name: soma-zoo
spec:
  type: ClusterIP
  selector: {app: soma-zoo}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: soma-zoo
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: soma-zoo}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: soma-zoo
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: soma-zoo}
