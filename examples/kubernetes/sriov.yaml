# A pod on each labelled node, with a virtual function on each rail, through Multus and the SR-IOV
# device plugin. Set the image, and copy the networks and resources from your training jobs. Then run:
#   kubectl label nodes NODE... crosstalk=true
#   kubectl apply -f sriov.yaml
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
      annotations:
        k8s.v1.cni.cncf.io/networks: rail0,rail1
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
      containers:
        - name: crosstalk
          image: registry.example/crosstalk:0.2.0
          # The pod only waits. `--launch kubectl` starts an agent in it for each command.
          command: ["sh", "-c", "while sleep 3600; do :; done"]
          securityContext:
            runAsUser: 0  # Other users do not get added capabilities.
            capabilities:
              add: ["IPC_LOCK"]
          resources:
            # There is no CPU limit, because one would throttle the polling threads.
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              example.com/rail0: 1
              example.com/rail1: 1
