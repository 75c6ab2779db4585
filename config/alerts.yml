# Prometheus's alerting rules for Weir, scraped as the job "weir". docs/operations.md says what to do.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, and its slots keep WAL meanwhile"
      - alert: WeirStoreTakesNoWrites
        expr: weir_store_state{state!="ok"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store is {{ $labels.state }}"
      - alert: WeirStoreReopened
        expr: increase(weir_store_reopenings_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A read or write of the data directory has failed"
      - alert: WeirDiskFillsSoon
        expr: predict_linear(weir_disk_free_bytes[1h], 6 * 3600) < weir_disk_reserve_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, intake stops within six hours"
      - alert: WeirBrokerDown
        expr: weir_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Kafka does not answer"
      - alert: WeirConnectorDown
        expr: weir_connector_state{state=~"stalled|failed"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Connector {{ $labels.connector }} is {{ $labels.state }}"
      - alert: WeirSlotNearBudget
        expr: weir_slot_wal_bytes > 0.8 * weir_slot_wal_budget_bytes
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Slot {{ $labels.slot }} holds {{ $value | humanize1024 }}B of WAL"
      - alert: WeirViewFailed
        expr: weir_view_state{state="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "View {{ $labels.view }} has failed"
      - alert: WeirViewLags
        expr: weir_view_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "View {{ $labels.view }} is {{ $value | humanizeDuration }} behind"
      - alert: WeirSinkLags
        expr: weir_sink_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.connector }} is {{ $value | humanizeDuration }} behind"
      - alert: WeirQueryStalled
        expr: weir_query_state{state="stalled"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Query {{ $labels.query }} is stalled"
      - alert: WeirShortOfDescriptors
        expr: process_open_fds{job="weir"} > 0.8 * process_max_fds{job="weir"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} descriptors are open"
