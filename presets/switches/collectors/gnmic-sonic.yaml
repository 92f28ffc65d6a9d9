# gnmic's configuration for preset = "sonic-gnmic". List your switches and their login, and run:
#   gnmic subscribe --config gnmic-sonic.yaml
username: admin
password: ${GNMIC_PASSWORD}
tls-ca: ca.pem
encoding: json_ietf

targets:
  leaf01:
    address: leaf01.invalid:8080

subscriptions:
  counters:
    target: COUNTERS_DB
    paths:
      - COUNTERS/Ethernet*
      - COUNTERS/Ethernet*/Queues
    stream-mode: sample
    sample-interval: 1s

outputs:
  prometheus:
    type: prometheus
    listen: :9804
    export-timestamps: true
    event-processors: [keep-used-counters]

processors:
  keep-used-counters:
    event-delete:
      value-names:
        - _PKTS_[0-9]+_
        - CAST_PKTS$
        - WATERMARK
