# snmp_exporter's configuration for preset = "snmp", for version 0.23 or later. Set your community or user, and run:
#   snmp_exporter --config.file snmp.yml
auths:
  public_v2:
    version: 2
    community: public

modules:
  crosstalk:
    get:
      - 1.3.6.1.2.1.1.5.0
    walk:
      - 1.3.6.1.2.1.2.2.1.13
      - 1.3.6.1.2.1.2.2.1.14
      - 1.3.6.1.2.1.2.2.1.19
      - 1.3.6.1.2.1.31.1.1.1.1
      - 1.3.6.1.2.1.31.1.1.1.6
      - 1.3.6.1.2.1.31.1.1.1.10
      - 1.3.6.1.2.1.31.1.1.1.15
      - 1.3.6.1.4.1.9.9.813.1.2.1
      - 1.3.111.2.802.1.1.21.1.1.1
    metrics:
      - {name: sysName, oid: 1.3.6.1.2.1.1.5, type: DisplayString}
      - name: ifHCInOctets
        oid: 1.3.6.1.2.1.31.1.1.1.6
        type: counter
        indexes: &port
          - {labelname: ifIndex, type: gauge}
        lookups: &port_name
          - {labels: [ifIndex], labelname: ifName, oid: 1.3.6.1.2.1.31.1.1.1.1, type: DisplayString}
      - {name: ifHCOutOctets, oid: 1.3.6.1.2.1.31.1.1.1.10, type: counter, indexes: *port, lookups: *port_name}
      - {name: ifHighSpeed, oid: 1.3.6.1.2.1.31.1.1.1.15, type: gauge, indexes: *port, lookups: *port_name}
      - {name: ifInDiscards, oid: 1.3.6.1.2.1.2.2.1.13, type: counter, indexes: *port, lookups: *port_name}
      - {name: ifInErrors, oid: 1.3.6.1.2.1.2.2.1.14, type: counter, indexes: *port, lookups: *port_name}
      - {name: ifOutDiscards, oid: 1.3.6.1.2.1.2.2.1.19, type: counter, indexes: *port, lookups: *port_name}
      - {name: ieee8021PfcRequests, oid: 1.3.111.2.802.1.1.21.1.1.1.2, type: counter, indexes: *port, lookups: *port_name}
      - {name: ieee8021PfcIndications, oid: 1.3.111.2.802.1.1.21.1.1.1.3, type: counter, indexes: *port, lookups: *port_name}
      - name: cpfcIfPriorityRequests
        oid: 1.3.6.1.4.1.9.9.813.1.2.1.2
        type: counter
        indexes: &port_and_priority
          - {labelname: ifIndex, type: gauge}
          - {labelname: cpfcIfPriorityValue, type: gauge}
        lookups: *port_name
      - {name: cpfcIfPriorityIndications, oid: 1.3.6.1.4.1.9.9.813.1.2.1.3, type: counter, indexes: *port_and_priority, lookups: *port_name}
