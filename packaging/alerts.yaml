# Prometheus alert rules for allot. List this file under rule_files.
groups:
  - name: allot
    rules:
      - alert: AllotGone
        expr: max_over_time(allot_report_only[1h]) unless allot_report_only
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: allotd on {{ $labels.instance }} has stopped answering.
      - alert: AllotNotReady
        expr: allot_condition{condition="Ready"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: allotd on {{ $labels.instance }} is stopped or cannot read the machine, so nothing is evicted.
      - alert: AllotNotEnforcing
        expr: allot_condition{condition="Enforced"} == 0 unless ignoring (condition) allot_report_only == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The limits on {{ $labels.instance }} are not in force. See 'allot status'.
      - alert: AllotCannotEvict
        expr: allot_condition{condition="EvictionWorking"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: allotd on {{ $labels.instance }} cannot measure or end some workload. See 'allot status'.
      - alert: AllotReservationTooSmall
        expr: allot_condition{condition="ReservationSufficient"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The system on {{ $labels.instance }} needs more memory than is reserved. See 'allot status'.
      - alert: AllotSettingsRefused
        expr: allot_condition{condition="SettingsValid"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: allotd on {{ $labels.instance }} runs on its last good settings. See 'allot status'.
      - alert: AllotOvercommitted
        expr: allot_condition{condition="Overcommitted"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The work on {{ $labels.instance }} does not fit its allocatable.
      - alert: AllotNodePressure
        expr: allot_condition{condition=~".*Pressure"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $labels.condition }}. See 'allot events'."
      - alert: AllotEvicting
        expr: sum without (signal) (increase(allot_evictions_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: A workload was evicted on {{ $labels.instance }}. See 'allot events'.
      - alert: AllotLimitsContested
        expr: increase(allot_enforcement_drift_total[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: Something on {{ $labels.instance }} keeps loosening allot's limits.
      - alert: AllotLinkDown
        expr: allot_condition{condition=~"SourceFollowed|KubernetesReported"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.condition }} is false on {{ $labels.instance }}. See 'allot status'."
