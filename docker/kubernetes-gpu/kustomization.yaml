# docker/make-secrets docker/kubernetes/.env && kubectl apply -k docker/kubernetes-gpu
# Only where there are GPU nodes: with this group, `gpu: auto` waits for one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - path: workers.yaml
    target: {kind: RayCluster, name: skewtune}
