- op: add
  path: /spec/workerGroupSpecs/-
  value:
    groupName: gpu
    replicas: 0
    minReplicas: 0
    maxReplicas: 8
    rayStartParams: {}
    template:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: worker
            image: skewtune:cuda
            env:
              - {name: RAY_AUTH_MODE, value: token}
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: skewtune, key: RAY_AUTH_TOKEN}
            # Four small rounds share a card, and each holds a core.
            resources:
              requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
              limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
