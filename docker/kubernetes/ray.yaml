# Needs the KubeRay operator. The workers grow from zero, and shrink back.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: skewtune
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    env:
      - &mode {name: RAY_AUTH_MODE, value: token}
      - &token
        name: RAY_AUTH_TOKEN
        valueFrom:
          secretKeyRef: {name: skewtune, key: RAY_AUTH_TOKEN}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: head
            image: skewtune:cpu
            env:
              - *mode
              - *token
              - {name: MLFLOW_TRACKING_URI, value: "http://skewtune-mlflow:5000"}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "4", memory: 8Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: skewtune:cpu
              env: [*mode, *token]
              resources:
                requests: {cpu: "4", memory: 12Gi}
                limits: {cpu: "4", memory: 12Gi}
