# Two servers on one PostgreSQL repository. Before they start, put the project on the volume, and make the Secret:
#   kubectl --namespace backroom create secret generic backroom --from-literal BACKROOM_REPOSITORY=postgres://…
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: project
  namespace: backroom
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backroom
  namespace: backroom
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: backroom }
  template:
    metadata:
      labels: { app.kubernetes.io/name: backroom }
    spec:
      serviceAccountName: backroom
      enableServiceLinks: false
      # Longer than the drain.
      terminationGracePeriodSeconds: 660
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: backroom }
      containers:
        - name: server
          image: backroom
          command: [backroom, serve, --listen, "0.0.0.0:8420", --drain-timeout, 10m]
          workingDir: /srv/project
          envFrom:
            - secretRef: { name: backroom }
          ports:
            - { name: http, containerPort: 8420 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 3
            timeoutSeconds: 3
          # Not /healthz: a restart is no cure for a repository that is away.
          livenessProbe:
            tcpSocket: { port: http }
            initialDelaySeconds: 30
          lifecycle:
            # Until the Service has stopped sending requests.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: project, mountPath: /srv/project }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: project
          persistentVolumeClaim: { claimName: project }
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: backroom
  namespace: backroom
spec:
  selector: { app.kubernetes.io/name: backroom }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backroom
  namespace: backroom
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: backroom }
