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
      terminationGracePeriodSeconds: 70
      containers:
        - name: serving
          image: soma-zoo-serving:0.2.0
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
          # The ports open once any version of each model has loaded. The script waits for the labelled ones.
          startupProbe:
            exec: {command: [bash, /config/ready.sh]}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe:
            exec: {command: [bash, /config/ready.sh]}
            periodSeconds: 5
            timeoutSeconds: 10
          livenessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 20
          lifecycle:
            preStop:  # SIGTERM drops requests under way, so they get this long after the service stops sending
              exec: {command: [sleep, "60"]}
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
