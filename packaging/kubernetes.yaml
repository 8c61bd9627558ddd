# Two nodes of one scheduler. See docs/high-availability.md, which also makes the Secret `tablecue`.
# The real API server and StatefulSet controller accept this. Untried: Pods that run.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tablecue
data:
  tablecue.yaml: |
    listen: 0.0.0.0:8470
    data_dir: /var/lib/tablecue/data
    journal: {postgres: "${env.TABLECUE_POSTGRES}"}
    auth:
      tokens:
        - {token: "${env.TABLECUE_TOKEN}", scope: operate}
    tables:
      main.sales.orders: {}
    jobs:
      revenue:
        trigger:
          table_update: {table_names: [main.sales.orders]}
        run:
          http: {url: "http://revenue/run"}
---
# It leads to the leader, which is the only Pod that is Ready.
apiVersion: v1
kind: Service
metadata:
  name: tablecue
spec:
  selector: {app.kubernetes.io/name: tablecue}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
# Each node by its name, such as tablecue-0.tablecue-nodes, for metrics and for --url.
apiVersion: v1
kind: Service
metadata:
  name: tablecue-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tablecue}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tablecue
spec:
  replicas: 2
  serviceName: tablecue-nodes
  # A follower is never Ready, so the defaults of these two would wait for it for ever.
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: tablecue}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tablecue}
    spec:
      # Longer than the drain. Commands end with their container.
      terminationGracePeriodSeconds: 75
      # Or the Service would set variables such as TABLECUE_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 8470
        runAsGroup: 8470
        fsGroup: 8470
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: tablecue}
      containers:
        - name: tablecue
          image: tablecue:0.1.0  # Built from packaging/Dockerfile. Put your registry before it.
          args: [serve, --config, /etc/tablecue/tablecue.yaml, --drain-seconds, "60", --log-format, json]
          envFrom:
            - secretRef: {name: tablecue}
          ports:
            - {name: http, containerPort: 8470}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 2
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          # It stays 200 on a follower, and while PostgreSQL is away.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tablecue, readOnly: true}
            - {name: data, mountPath: /var/lib/tablecue}
      volumes:
        - name: config
          configMap: {name: tablecue}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
