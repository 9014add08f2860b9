# To add a daemon, add its config here, raise the count, and list it in targets.yml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kofd

resources:
  - statefulset.yaml
  - service.yaml
  - networkpolicy.yaml

replicas:
  - {name: kofd, count: 2}

configMapGenerator:
  - name: kofd
    files: [kofd-0.toml, kofd-1.toml]
    options:
      disableNameSuffixHash: true # or else a change to one config would restart every daemon

images:
  - {name: kofd, newName: registry.example.com/kofd, newTag: your-tag}
