# gnmic's configuration for preset = "openconfig". List your switches and their login, and run:
#   gnmic subscribe --config gnmic-openconfig.yaml
username: admin
password: ${GNMIC_PASSWORD}
tls-ca: ca.pem

# Arista EOS listens on port 6030. Cisco NX-OS listens on port 50051, and needs `encoding: proto`.
targets:
  leaf01:
    address: leaf01.invalid:6030

subscriptions:
  counters:
    paths:
      - openconfig:/interfaces/interface/state/counters
      - openconfig:/qos/interfaces/interface/output/queues/queue/state
    stream-mode: sample
    sample-interval: 2s
  neighbors:
    paths:
      - openconfig:/lldp/interfaces/interface/neighbors/neighbor/state/system-name
    stream-mode: sample
    sample-interval: 30s

outputs:
  prometheus:
    type: prometheus
    listen: :9804
    export-timestamps: true
    strings-as-labels: true
    event-processors: [remove-origin]

# A switch may repeat the origin in its replies, and gnmic would begin each metric's name with it.
processors:
  remove-origin:
    event-strings:
      value-names: [".*"]
      transforms:
        - trim-prefix:
            apply-on: name
            prefix: "openconfig:"
