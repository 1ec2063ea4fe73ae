# MLflow and its PostgreSQL share a pod, so the database listens on loopback alone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skewtune-mlflow
spec:
  serviceName: skewtune-mlflow
  selector:
    matchLabels: {app: skewtune-mlflow}
  template:
    metadata:
      labels: {app: skewtune-mlflow}
    spec:
      enableServiceLinks: false
      securityContext: {fsGroup: 1000}
      initContainers:
        - name: postgres
          image: postgres:17
          restartPolicy: Always
          args: [-c, listen_addresses=127.0.0.1]
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: skewtune, key: POSTGRES_PASSWORD}
          startupProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, mlflow]
            periodSeconds: 3
            failureThreshold: 60
          volumeMounts:
            - {name: postgres, mountPath: /var/lib/postgresql/data}
      containers:
        - name: mlflow
          image: skewtune:cpu
          args: [mlflow]
          env:
            - {name: SKEWTUNE_LISTEN, value: 0.0.0.0}
            - {name: SKEWTUNE_MLFLOW_HOSTS, value: "skewtune-mlflow:5000,localhost:*,127.0.0.1:*"}
            - {name: SKEWTUNE_MLFLOW_WORKERS, value: "4"}
            - name: MLFLOW_BACKEND_STORE_URI
              value: postgresql+psycopg2://mlflow@127.0.0.1/mlflow
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: skewtune, key: POSTGRES_PASSWORD}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: skewtune, key: MLFLOW_TRACKING_PASSWORD}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: skewtune, key: MLFLOW_SESSION_KEY}
          ports:
            - {name: http, containerPort: 5000}
          readinessProbe:
            exec:
              command: [start, check, mlflow]
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 3Gi}
          volumeMounts:
            - {name: artifacts, mountPath: /home/skewtune}
  volumeClaimTemplates:
    - metadata: {name: postgres}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
    - metadata: {name: artifacts}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: skewtune-mlflow
spec:
  selector: {app: skewtune-mlflow}
  ports:
    - {name: http, port: 5000}
