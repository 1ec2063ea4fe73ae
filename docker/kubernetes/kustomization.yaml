# docker/make-secrets docker/kubernetes/.env && kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ray.yaml, mlflow.yaml]
secretGenerator:
  - name: skewtune
    envs: [.env]
generatorOptions:
  disableNameSuffixHash: true
