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

      - {series: 'up{job="waybill",instance="good"}', values: 1x29 0}
      - {series: 'waybill_uptime_seconds{instance="good"}', values: 0+60x20 0+60x10}
      - {series: 'waybill_disk_free_bytes{instance="good"}', values: 1000-1x30}
      - {series: 'waybill_queue_oldest_age_seconds{instance="good"}', values: 0+60x30}
      - {series: 'waybill_queue_paused{instance="good"}', values: 1x30}
      - {series: 'waybill_retries_total{instance="good"}', values: 0+10x30}
      - {series: 'waybill_handled_total{instance="good"}', values: 0+100x30}
      - {series: 'waybill_link_up{instance="good"}', values: 0x30}
      - {series: 'waybill_link_messages{instance="good"}', values: 0x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="bad"}', value: 11}
