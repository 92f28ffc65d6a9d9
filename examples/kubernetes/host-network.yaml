# A pod on each labelled node, with the node's own NICs. Set the image, and then run:
#   kubectl label nodes NODE... crosstalk=true
#   kubectl apply -f host-network.yaml
#   crosstalk accept --launch kubectl --selector app=crosstalk
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: crosstalk
spec:
  selector:
    matchLabels:
      app: crosstalk
  template:
    metadata:
      labels:
        app: crosstalk
    spec:
      nodeSelector:
        crosstalk: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        - key: amd.com/gpu
          operator: Exists
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      volumes:
        - name: rdma
          hostPath:
            path: /dev/infiniband
            type: Directory
      containers:
        - name: crosstalk
          image: registry.example/crosstalk:0.2.0
          # The pod only waits. `--launch kubectl` starts an agent in it for each command.
          command: ["sh", "-c", "while sleep 3600; do :; done"]
          securityContext:
            # Without a device plugin, only a privileged container may open the RDMA devices.
            privileged: true
            runAsUser: 0
          volumeMounts:
            - name: rdma
              mountPath: /dev/infiniband
          resources:
            # There is no CPU limit, because one would throttle the polling threads.
            requests:
              cpu: 100m
              memory: 256Mi
