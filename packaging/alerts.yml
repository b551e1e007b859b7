# Example alerts for Prometheus. They expect the brokers under the job "waybill". Fit the thresholds to your work.
groups:
  - name: waybill
    rules:
      - alert: WaybillDown
        expr: up{job="waybill"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The broker at {{ $labels.instance }} gives no metrics."

      # A standby is up and not active. Each node needs a name of its own for this to tell them apart.
      - alert: WaybillNoActiveBroker
        expr: max by (node) (waybill_active) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No broker serves the node {{ $labels.node }}. Their logs say why they wait for the database."

      - alert: WaybillCommitsNotReplicated
        expr: waybill_commits_replicated == 0 and waybill_database_replicas > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Commits at {{ $labels.instance }} wait for no replica, so a failover would lose some."

      - alert: WaybillReplicaMissing
        expr: waybill_database_replicas < 2 and waybill_commits_replicated == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The database of {{ $labels.instance }} has no spare replica, so the next loss stops the node."

      - alert: WaybillCertificateExpiring
        expr: waybill_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "The certificates of {{ $labels.machine }} expire within 30 days. Renew them with `waybill cluster init`."

      - alert: WaybillCertificateAboutToExpire
        expr: waybill_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: page}
        annotations:
          summary: "The certificates of {{ $labels.machine }} expire within three days, which stops the cluster."

      - alert: WaybillStoreFailing
        expr: resets(waybill_uptime_seconds[15m]) >= 3
        labels: {severity: page}
        annotations:
          summary: "The node at {{ $labels.instance }} keeps reloading its store. Its log says why."

      - alert: WaybillDataLost
        expr: waybill_alarms > 0
        labels: {severity: page}
        annotations:
          summary: "A store has lost what it committed. See `waybill status` at {{ $labels.instance }}."

      - alert: WaybillRefusingSends
        expr: waybill_disk_level > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The disk at {{ $labels.instance }} is so full that persistent sends are refused."

      - alert: WaybillDiskFilling
        expr: predict_linear(waybill_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The disk at {{ $labels.instance }} will be full within four hours."

      - alert: WaybillQueueStalled
        expr: waybill_queue_oldest_age_seconds > 600 unless waybill_queue_paused == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A message for {{ $labels.application }} has waited for over ten minutes."

      - alert: WaybillDeadLetters
        expr: >
          (waybill_queue_dead_letters > 0 unless waybill_queue_dead_letters == waybill_queue_unseen_failures)
          or (waybill_transit_dead_letters > 0 unless waybill_transit_dead_letters == waybill_transit_unseen_failures)
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.application }}{{ $labels.queue }} has dead letters. See `waybill dead list`."

      # The delay gives a caller time to fetch its result.
      - alert: WaybillUnseenFailures
        expr: waybill_queue_unseen_failures > 0 or waybill_transit_unseen_failures > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Calls to {{ $labels.application }}{{ $labels.queue }} failed, and nobody has fetched the errors. See `waybill dead list`."

      # The delay lets a rolling deploy finish, which may hold runs for a moment.
      - alert: WaybillRunsHeld
        expr: waybill_workflow_runs_held > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Runs of {{ $labels.application }} are held. See `waybill workflow list {{ $labels.application }} --state held`."

      - alert: WaybillRepliesDropped
        expr: sum without (kind) (increase(waybill_drops_total{kind=~"replies|unfetched_results|unread_reply_streams"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The broker at {{ $labels.instance }} dropped replies that nobody had fetched. Raise results_size."

      - alert: WaybillEventsDropped
        expr: increase(waybill_dropped_events_total[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.application }} was full, and its events were dropped."

      - alert: WaybillHandlersFailing
        expr: rate(waybill_retries_total[10m]) > 0.25 * rate(waybill_handled_total[10m])
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Over a fifth of the attempts of {{ $labels.application }} fail."

      # Codes such as NOT_FOUND are answers about a request, and do not count.
      - alert: WaybillDirectCallsFailing
        expr: >
          sum without (code) (rate(waybill_method_outcomes_total{delivery="direct",
            code=~"UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"}[10m]))
          > 0.05 * sum without (code) (rate(waybill_method_outcomes_total{delivery="direct"}[10m]))
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Over 5% of the direct calls of {{ $labels.method }} at {{ $labels.application }} fail."

      - alert: WaybillInstancesLost
        expr: increase(waybill_lost_instances_total[15m]) >= 3
        labels: {severity: ticket}
        annotations:
          summary: "Instances of {{ $labels.application }} keep crashing or freezing. The log at {{ $labels.instance }} names them."

      - alert: WaybillSpansDropped
        expr: sum without (reason) (rate(waybill_spans_dropped_total[5m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Spans from {{ $labels.instance }} do not reach the collector. Its log says why."

      - alert: WaybillLinkDown
        expr: waybill_link_up == 0 and waybill_link_messages > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Messages wait for the link to {{ $labels.neighbour }}, which is down."

      - alert: WaybillTransitStalled
        expr: waybill_transit_oldest_age_seconds > 3600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A message for {{ $labels.queue }} has waited at {{ $labels.instance }} for over an hour."

      - alert: WaybillPartitionsNotAgreed
        expr: waybill_partitions == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Calls to {{ $labels.application }} wait for its first map; `waybill partition list` says why."

      # A node gives its partitions away one at a time, so a long balance keeps changing what it owns.
      - alert: WaybillPartitionMoveStuck
        expr: min_over_time(waybill_partitions_moving[15m]) > 0 and changes(waybill_partitions_owned[15m]) == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "No move of {{ $labels.application }} from {{ $labels.instance }} has ended for 15 minutes."

      - alert: WaybillPartitionsWaiting
        expr: >-
          (min_over_time(waybill_partitions_paused[5m]) > 0 or min_over_time(waybill_partition_held_calls[5m]) > 0)
          and changes(waybill_partitions_owned[5m]) == 0 and waybill_partitions > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Keys of {{ $labels.application }} wait at {{ $labels.instance }} for a move or a lost partition."

      - alert: WaybillSchedulesBlocked
        expr: waybill_schedules_blocked > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Schedules at {{ $labels.instance }} cannot fire; `waybill schedule list` says why."

      - alert: WaybillSlowCommits
        expr: histogram_quantile(0.99, rate(waybill_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One commit in a hundred at {{ $labels.instance }} takes over half a second."
