# Weir as a sidecar of PostgreSQL. The two share a pod, so Weir follows the database over loopback,
# and there is one Weir, and one replication slot, however many copies of your application run.
#
#   docker build -t weir .     # then push it where your cluster pulls from, and name it below
#   kubectl create configmap shop-schema --from-file=config/shop/postgres.sql
#   kubectl apply -f config/kubernetes/sidecar.yaml
#
# Pods with the label shop-client=true then read http://shop:8088/v1/views/customer_totals/42.
# The passwords are examples.
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  superuser-password: example-superuser-password
  weir-password: example-password
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-weir
data:
  weir.properties: |
    memory.limit=256MB
    config.providers=env
    config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
    config.providers.env.param.allowlist.pattern=DATABASE_PASSWORD
  init.sql: |
    CREATE SOURCE CONNECTOR shop WITH (
      'connector.class'   = 'postgres',
      'database.hostname' = '127.0.0.1',
      'database.port'     = '5432',
      'database.dbname'   = 'shop',
      'database.user'     = 'weir',
      'database.password' = '${env:DATABASE_PASSWORD}');

    CREATE MATERIALIZED VIEW customer_totals AS
      SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
      FROM customers c JOIN orders o ON o.customer_id = c.id
      GROUP BY c.id, c.name;
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
spec:
  serviceName: shop
  replicas: 1
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      automountServiceAccountToken: false
      # Otherwise a service named weir-… would set variables that Weir reads as settings.
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:15
          args: [-c, wal_level=logical, -c, max_slot_wal_keep_size=2GB]
          env:
            - {name: POSTGRES_DB, value: shop}
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: shop, key: superuser-password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, -h, 127.0.0.1, -U, postgres]
          volumeMounts:
            - {name: postgres-data, mountPath: /var/lib/postgresql/data}
            - {name: schema, mountPath: /docker-entrypoint-initdb.d, readOnly: true}

        # At the very first start it exits until the database is there, and is started again.
        - name: weir
          image: weir
          imagePullPolicy: IfNotPresent
          args: [serve, /etc/weir/weir.properties, --init, /etc/weir/init.sql]
          env:
            # The Connect API stays inside the pod.
            - {name: WEIR_LISTENERS, value: "http://127.0.0.1:8083"}
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: shop, key: weir-password}
          ports:
            - {name: weir, containerPort: 8088}
          # There is no readiness probe: a view that is behind must not take the database out of
          # service with it.
          startupProbe:
            httpGet: {path: /healthcheck, port: weir}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthcheck, port: weir}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 320Mi}
            # memory.limit and a quarter, and room for connections.
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: weir-data, mountPath: /var/lib/weir}
            - {name: weir-config, mountPath: /etc/weir, readOnly: true}
      volumes:
        - name: schema
          configMap: {name: shop-schema}
        - name: weir-config
          configMap: {name: shop-weir}
  volumeClaimTemplates:
    - metadata: {name: postgres-data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
    - metadata: {name: weir-data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  clusterIP: None
  # A pod is not ready while any of its containers restarts, and the database should stay reachable.
  publishNotReadyAddresses: true
  selector: {app: shop}
  ports:
    - {name: postgres, port: 5432}
    - {name: weir, port: 8088}
---
# This Weir asks for no credentials, so only labelled pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shop
spec:
  podSelector:
    matchLabels: {app: shop}
  ingress:
    - from:
        - podSelector:
            matchLabels: {shop-client: "true"}
