# The ZeroMQ port asks for keys. The metrics port does not, so only Prometheus's namespace gets it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kofd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kofd}
  policyTypes: [Ingress, Egress] # with no egress rule, since a daemon calls nobody
  ingress:
    - ports: [{port: 5570}]
    - ports: [{port: 9570}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
