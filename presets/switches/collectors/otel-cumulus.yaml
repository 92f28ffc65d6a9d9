# The OpenTelemetry collector's configuration for preset = "cumulus":
#   otelcol-contrib --config otel-cumulus.yaml
#
# On each switch, run these commands. Repeat the last two for every priority that your traffic uses.
#   nv set system telemetry state enabled
#   nv set system telemetry export otlp state enabled
#   nv set system telemetry export otlp grpc destination COLLECTOR port 4317
#   nv set system telemetry export otlp grpc cert-id CERTIFICATE
#   nv set system telemetry interface-stats export state enabled
#   nv set system telemetry interface-stats switch-priority 3
#   nv set system telemetry interface-stats egress-buffer traffic-class 3
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        tls:
          cert_file: collector.pem
          key_file: collector.key

exporters:
  prometheus:
    endpoint: 0.0.0.0:8889
    send_timestamps: true
    add_metric_suffixes: false
    resource_to_telemetry_conversion:
      enabled: true

service:
  pipelines:
    metrics:
      receivers: [otlp]
      exporters: [prometheus]
