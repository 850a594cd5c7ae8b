apiVersion: apps/v1
kind: Deployment
metadata:
  name: siftline
spec:
  # No replica count: the scaler owns it.
  selector:
    matchLabels: {app.kubernetes.io/name: siftline}
  template:
    metadata:
      # The annotations cannot name a scrape job, so the alerts know a worker by this label.
      labels: {app.kubernetes.io/name: siftline}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than shutdown_timeout, so that a worker commits and leaves its group before it is killed.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # A Service named siftline would inject SIFTLINE_* variables, which the worker refuses as unknown.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: siftline
          envFrom:
            - configMapRef: {name: siftline-settings}
            - secretRef: {name: siftline-secrets, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          resources:
            # A rebuild holds two models for a moment. No CPU limit: it runs beside the loop, on spare time.
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Not by subPath, which never sees a changed ConfigMap.
            - {name: model, mountPath: /model, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: model, configMap: {name: siftline-model}}
        - {name: scratch, emptyDir: {}}
