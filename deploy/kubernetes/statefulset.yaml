apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kofd
spec:
  serviceName: kofd
  podManagementPolicy: Parallel # the daemons know nothing of each other
  selector:
    matchLabels: {app.kubernetes.io/name: kofd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kofd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kofd
          image: kofd
          args: [serve, /etc/kofd/$(POD).toml]
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: zeromq, containerPort: 5570}
            - {name: metrics, containerPort: 9570}
          startupProbe: # on another kind of CPU than the image was built on, a start compiles
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            # libzmq holds a message of very many frames whole. A CPU limit would cost deadlines.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/kofd}
            - {name: config, mountPath: /etc/kofd, readOnly: true}
            - {name: key, mountPath: /etc/kofd-key, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: kofd}
        - name: key
          secret:
            secretName: kofd-key # made by the operator, and never kept beside these files
            defaultMode: 288 # 0440, since kofd refuses a key that others can read
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
