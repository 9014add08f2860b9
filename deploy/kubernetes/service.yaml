# A name for each pod, and no load balancing: a stream lives in one daemon.
apiVersion: v1
kind: Service
metadata:
  name: kofd
  labels: {app.kubernetes.io/name: kofd}
spec:
  clusterIP: None
  # No other pod could take the traffic, and only a write shows that a full disk has room again.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: kofd}
  ports:
    - {name: zeromq, port: 5570, targetPort: zeromq}
    - {name: metrics, port: 9570, targetPort: metrics}
