# For `promtool test rules`. The broker "bad" has every trouble, and "good" what only looks like it.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="waybill",instance="bad"}', values: 0x30}
      - {series: 'waybill_uptime_seconds{instance="bad"}', values: 9-0.1x30}
      - {series: 'waybill_alarms{instance="bad"}', values: 1x30}
      - {series: 'waybill_disk_level{instance="bad"}', values: 1x30}
      - {series: 'waybill_disk_free_bytes{instance="bad"}', values: 1000-10x30}
      - {series: 'waybill_queue_oldest_age_seconds{instance="bad"}', values: 0+60x30}
      - {series: 'waybill_queue_paused{instance="bad"}', values: 0x30}
      - {series: 'waybill_transit_dead_letters{instance="bad"}', values: 1x30}
      - {series: 'waybill_retries_total{instance="bad"}', values: 0+10x30}
      - {series: 'waybill_handled_total{instance="bad"}', values: 0x30}
      - {series: 'waybill_link_up{instance="bad"}', values: 0x30}
      - {series: 'waybill_link_messages{instance="bad"}', values: 5x30}
      - {series: 'waybill_transit_oldest_age_seconds{instance="bad"}', values: 3600+60x30}
      - {series: 'waybill_commit_duration_seconds_bucket{instance="bad",le="2.5"}', values: 0+60x30}
      - {series: 'waybill_commit_duration_seconds_bucket{instance="bad",le="+Inf"}', values: 0+60x30}
      - {series: 'waybill_queue_unseen_failures{instance="bad"}', values: 1x30}
      - {series: 'waybill_drops_total{instance="bad",kind="replies"}', values: 0x20 1x9}
      - {series: 'waybill_dropped_events_total{instance="bad"}', values: 0x20 1x9}

      - {series: 'up{job="waybill",instance="good"}', values: 1x29 0}
      - {series: 'waybill_uptime_seconds{instance="good"}', values: 0+60x20 0+60x10}
      - {series: 'waybill_disk_free_bytes{instance="good"}', values: 1000-1x30}
      - {series: 'waybill_queue_oldest_age_seconds{instance="good"}', values: 0+60x30}
      - {series: 'waybill_queue_paused{instance="good"}', values: 1x30}
      - {series: 'waybill_retries_total{instance="good"}', values: 0+10x30}
      - {series: 'waybill_handled_total{instance="good"}', values: 0+100x30}
      - {series: 'waybill_link_up{instance="good"}', values: 0x30}
      - {series: 'waybill_link_messages{instance="good"}', values: 0x30}
      - {series: 'waybill_queue_dead_letters{instance="good"}', values: 0x25 1x4}
      - {series: 'waybill_queue_unseen_failures{instance="good"}', values: 0x25 1x4}
      - {series: 'waybill_drops_total{instance="good",kind="fetched_results"}', values: 0+10x30}
      - {series: 'waybill_drops_total{instance="good",kind="replies"}', values: 3x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="bad"}', value: 14}

  # The node "hub" has an active broker and a standby. Both brokers of "depot" wait for their database.
  - interval: 1m
    input_series:
      - {series: 'waybill_active{instance="a",node="hub"}', values: 1x4 0x5}
      - {series: 'waybill_active{instance="b",node="hub"}', values: 0x5 1x4}
      - {series: 'waybill_active{instance="c",node="depot"}', values: 1x4 0x5}
      - {series: 'waybill_active{instance="d",node="depot"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WaybillNoActiveBroker",node="depot"}', value: 1}

  # "whole" is a healthy cluster, and "lone" stores in a database without replicas.
  - interval: 1m
    input_series:
      - {series: 'waybill_commits_replicated{instance="whole"}', values: 1x20}
      - {series: 'waybill_database_replicas{instance="whole"}', values: 2x17 1x2}
      - {series: 'waybill_commits_replicated{instance="lone"}', values: 0x20}
      - {series: 'waybill_database_replicas{instance="lone"}', values: 0x20}
      - {series: 'waybill_commits_replicated{instance="unsafe"}', values: 0x20}
      - {series: 'waybill_database_replicas{instance="unsafe"}', values: 2x20}
      - {series: 'waybill_commits_replicated{instance="short"}', values: 1x20}
      - {series: 'waybill_database_replicas{instance="short"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillCommitsNotReplicated",instance="unsafe"}', value: 1}
          - {labels: '{alertname="WaybillReplicaMissing",instance="short"}', value: 1}

  # The clock starts at 0. The certificates hold for 35 days, 12 days and one day.
  - interval: 1m
    input_series:
      - {series: 'waybill_certificate_expiry_timestamp_seconds{machine="a"}', values: 3000000x5}
      - {series: 'waybill_certificate_expiry_timestamp_seconds{machine="b"}', values: 1000000x5}
      - {series: 'waybill_certificate_expiry_timestamp_seconds{machine="c"}', values: 90000x5}
    promql_expr_test:
      - expr: count by (machine, severity) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{machine="b",severity="ticket"}', value: 1}
          - {labels: '{machine="c",severity="ticket"}', value: 1}
          - {labels: '{machine="c",severity="page"}', value: 1}

  # "good" answers NOT_FOUND often, has lost one instance, and dropped spans long ago.
  - interval: 1m
    input_series:
      - {series: 'waybill_method_outcomes_total{instance="bad",delivery="direct",code="OK"}', values: 0+90x30}
      - {series: 'waybill_method_outcomes_total{instance="bad",delivery="direct",code="INTERNAL"}', values: 0+10x30}
      - {series: 'waybill_lost_instances_total{instance="bad"}', values: 0+1x30}
      - {series: 'waybill_spans_dropped_total{instance="bad",reason="refused"}', values: 0+5x30}
      - {series: 'waybill_method_outcomes_total{instance="good",delivery="direct",code="NOT_FOUND"}', values: 0+99x30}
      - {series: 'waybill_method_outcomes_total{instance="good",delivery="direct",code="INTERNAL"}', values: 0+1x30}
      - {series: 'waybill_lost_instances_total{instance="good"}', values: 0x25 1x4}
      - {series: 'waybill_spans_dropped_total{instance="good",reason="refused"}', values: 9x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="bad"}', value: 3}

  # The runs of "good" were held during a deploy, and others are now.
  - interval: 1m
    input_series:
      - {series: 'waybill_workflow_runs_held{instance="bad"}', values: 0x15 2x14}
      - {series: 'waybill_workflow_runs_held{instance="good"}', values: 0x10 9x4 0x10 9x3}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaybillRunsHeld",instance="bad"}', value: 1}

  # "balancing" gives a partition away each minute, and "begun" has only just been asked for a move.
  - interval: 1m
    input_series:
      - {series: 'waybill_partitions{instance="balancing"}', values: 64x30}
      - {series: 'waybill_partitions_owned{instance="balancing"}', values: 60-1x30}
      - {series: 'waybill_partitions_moving{instance="balancing"}', values: 40-1x30}
      - {series: 'waybill_partitions_paused{instance="balancing"}', values: 1x30}
      - {series: 'waybill_partition_held_calls{instance="balancing"}', values: 9x30}
      - {series: 'waybill_partitions{instance="begun"}', values: 64x30}
      - {series: 'waybill_partitions_owned{instance="begun"}', values: 32x30}
      - {series: 'waybill_partitions_moving{instance="begun"}', values: 0x27 1x2}
      - {series: 'waybill_partitions_paused{instance="begun"}', values: 0x27 1x2}
      - {series: 'waybill_partitions{instance="unagreed"}', values: 0x30}
      - {series: 'waybill_partitions_owned{instance="unagreed"}', values: 0x30}
      - {series: 'waybill_partition_held_calls{instance="unagreed"}', values: 9x30}
      - {series: 'waybill_partitions{instance="copying"}', values: 64x30}
      - {series: 'waybill_partitions_owned{instance="copying"}', values: 32x30}
      - {series: 'waybill_partitions_moving{instance="copying"}', values: 0x5 1x24}
      - {series: 'waybill_partitions_paused{instance="copying"}', values: 0x30}
      - {series: 'waybill_partitions{instance="paused"}', values: 64x30}
      - {series: 'waybill_partitions_owned{instance="paused"}', values: 32x30}
      - {series: 'waybill_partitions_moving{instance="paused"}', values: 0x18 1x11}
      - {series: 'waybill_partitions_paused{instance="paused"}', values: 0x18 1x11}
      - {series: 'waybill_partitions{instance="sender"}', values: 64x30}
      - {series: 'waybill_partitions_owned{instance="sender"}', values: 0x30}
      - {series: 'waybill_partition_held_calls{instance="sender"}', values: 0x18 9x11}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaybillPartitionsNotAgreed",instance="unagreed"}', value: 1}
          - {labels: '{alertname="WaybillPartitionMoveStuck",instance="copying"}', value: 1}
          - {labels: '{alertname="WaybillPartitionsWaiting",instance="paused"}', value: 1}
          - {labels: '{alertname="WaybillPartitionsWaiting",instance="sender"}', value: 1}
