"""How each real exporter names and labels a switch's counters, and how often it updates them.

These tables follow the exporters' own sources. They do not read crosstalk's presets, so that each
checks the other.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Metric:
    """One of an exporter's metrics, made from a metric of the lab's switch."""

    source: str
    # The name and the labels. The fields are $switch, $port, $index and $priority. Without
    # $priority, the metric is the sum over all priorities.
    template: str
    scale: float = 1
    seconds: float | None = None  # Set if it is updated less often than the rest.
    bits: int = 64


@dataclass(frozen=True)
class Format:
    port_name: str  # A format with the fields `index`, counted from 1, and `lane`.
    seconds: float
    metrics: list[Metric]
    one_switch_per_url: bool = False
    timestamps: bool = False
    # Lines with the value 1: for each switch, and for each port whose $peer is a switch. The hosts
    # do not run LLDP.
    switch_lines: list[str] = field(default_factory=list)
    neighbor_lines: list[str] = field(default_factory=list)


def sonic() -> Format:
    port, queue = 'device="$port"', 'device="$port",queue="$priority"'
    return Format("Ethernet{lane}", 15, one_switch_per_url=True, metrics=[
        Metric("bytes_received", f"sonic_interface_receive_bytes_total{{{port}}}"),
        Metric("bytes_sent", f"sonic_interface_transmit_bytes_total{{{port}}}"),
        Metric("bytes_sent", f"sonic_queue_bytes_total{{{queue}}}"),
        Metric("discards_out", f'sonic_interface_transmit_errs_total{{{port},type="discard"}}'),
        Metric("discards_out", f"sonic_queue_dropped_packets_total{{{queue}}}"),
        Metric("crc_errors", f'sonic_interface_receive_errs_total{{{port},type="error"}}'),
        Metric("speed_bps", f"sonic_interface_speed_bytes{{{port}}}", scale=1 / 8),
    ])


def sonic_gnmic() -> Format:
    labels = '{source="$switch",subscription_name="counters"}'
    port = "COUNTERS_Ethernet_${port}_SAI_PORT_STAT"
    queue = "COUNTERS_Ethernet_Queues_${port}_${priority}_SAI_QUEUE_STAT"
    return Format("Ethernet{lane}", 1, timestamps=True, metrics=[
        Metric("bytes_received", f"{port}_IF_IN_OCTETS{labels}"),
        Metric("bytes_sent", f"{port}_IF_OUT_OCTETS{labels}"),
        Metric("bytes_sent", f"{queue}_BYTES{labels}", seconds=10),
        Metric("pauses_received", f"{port}_PFC_${{priority}}_RX_PKTS{labels}"),
        Metric("pauses_sent", f"{port}_PFC_${{priority}}_TX_PKTS{labels}"),
        Metric("discards_out", f"{port}_IF_OUT_DISCARDS{labels}"),
        Metric("discards_out", f"{queue}_DROPPED_PACKETS{labels}", seconds=10),
        Metric("crc_errors", f"{port}_IF_IN_ERRORS{labels}"),
        Metric("oversize", f"{port}_ETHER_RX_OVERSIZE_PKTS{labels}"),
    ])


def openconfig() -> Format:
    port = 'interfaces_interface_state_counters_%s{interface_name="$port",source="$switch"}'
    queue = ("qos_interfaces_interface_output_queues_queue_state_%s"
             '{interface_interface_id="$port",queue_name="$priority",source="$switch"}')
    return Format("Ethernet{index}/1", 2, timestamps=True, metrics=[
        Metric("bytes_received", port % "in_octets"),
        Metric("bytes_sent", port % "out_octets"),
        Metric("bytes_sent", queue % "transmit_octets"),
        Metric("discards_out", port % "out_discards"),
        Metric("discards_out", queue % "dropped_pkts"),
        Metric("ecn_marked", queue % "ecn_marked_pkts"),
        Metric("crc_errors", port % "in_fcs_errors"),
    ], neighbor_lines=[
        "lldp_interfaces_interface_neighbors_neighbor_state_system_name"
        '{interface_name="$port",neighbor_id="1",source="$switch",system_name="$peer"}',
    ])


def cumulus() -> Format:
    port = 'nvswitch_interface_%s{interface="$port",net_host_name="$switch"}'
    priority = 'nvswitch_interface_sp_%s{interface="$port",net_host_name="$switch",sp="$priority"}'
    queue = 'nvswitch_interface_tc_%s{interface="$port",net_host_name="$switch",tc="$priority"}'
    return Format("swp{index}", 1, timestamps=True, metrics=[
        Metric("bytes_received", port % "if_in_octets"),
        Metric("bytes_received", priority % "rx_octets"),
        Metric("bytes_sent", port % "if_out_octets"),
        Metric("bytes_sent", priority % "tx_octets"),
        Metric("pauses_received", priority % "rx_pause"),
        Metric("pauses_sent", priority % "tx_pause"),
        Metric("discards_out", port % "if_out_discards"),
        Metric("discards_out", queue % "tx_no_buffer_discard_uc"),
        Metric("ecn_marked", queue % "tx_ecn_marked_tc"),
        Metric("crc_errors", port % "dot3_stats_fcs_errors"),
        Metric("oversize", port % "dot3_stats_frame_too_longs"),
        Metric("speed_bps", port % "oper_aggregate_speed"),
    ])


def junos() -> Format:
    port = 'junos_interface_%s{description="",name="$port",target="$switch"}'
    queue = 'junos_interface_queues_%s{name="$port",queue_number="$priority",target="$switch"}'
    return Format("et-0/0/{index}", 2, one_switch_per_url=True, metrics=[
        Metric("bytes_received", port % "receive_bytes"),
        Metric("bytes_sent", port % "transmit_bytes"),
        Metric("bytes_sent", queue % "transfered_bytes_count"),
        Metric("discards_out", port % "transmit_drops"),
        Metric("discards_out", queue % "drop_packets_count"),
        Metric("crc_errors", port % "receive_errors_crc_packets"),
        Metric("speed_bps", port % "speed"),
    ], neighbor_lines=[
        'junos_lldp_peer{local_interface="$port",remote_system_name="$peer",target="$switch"}',
    ])


def snmp() -> Format:
    """The switch has only the IEEE's PFC MIB, with one count for all priorities."""
    port = '%s{ifIndex="$index",ifName="$port"}'
    return Format("Ethernet{index}", 5, one_switch_per_url=True, metrics=[
        Metric("bytes_received", port % "ifHCInOctets"),
        Metric("bytes_sent", port % "ifHCOutOctets"),
        Metric("pauses_received", port % "ieee8021PfcIndications", bits=32),
        Metric("pauses_sent", port % "ieee8021PfcRequests", bits=32),
        Metric("discards_out", port % "ifOutDiscards", bits=32),
        Metric("crc_errors", port % "ifInErrors", bits=32),
        Metric("speed_bps", port % "ifHighSpeed", scale=1e-6),
    ], switch_lines=['sysName{sysName="$switch"}'])


FORMATS = {
    "sonic": sonic(), "sonic-gnmic": sonic_gnmic(), "openconfig": openconfig(),
    "cumulus": cumulus(), "junos": junos(), "snmp": snmp(),
}
