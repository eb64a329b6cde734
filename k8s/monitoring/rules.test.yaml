# For `promtool test rules`, which tests/telemetry runs on the `spec` of rules.yaml.
#
# Samples are a minute apart. Each check lists every alert that is firing at that time.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: lag is process 0's, whatever its peers and a standby report, and outlasts a restart
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x60
      - series: rewards_agent_performance_lag_seconds{pod="0"}
        values: 0+60x10 0 720 780 0x10
      - series: rewards_agent_performance_lag_seconds{pod="1"}
        values: 0x25
      - series: rewards_agent_performance_lag_seconds{pod="standby"}
        values: 0x25
    promql_expr_test:
      - eval_time: 7m
        expr: &firing group by (alertname, namespace) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceLag"}', value: 1}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceLag"}', value: 1}
      - eval_time: 16m
        expr: *firing
        exp_samples: []

  - name: a moment of lag pages nobody
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x60
      - series: rewards_agent_performance_lag_seconds
        values: 0 0 9000 0x10
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 4m
        expr: *firing
        exp_samples: []

  - name: a worker that has gone is down, although another namespace has one
    interval: 1m
    input_series:
      - series: rewards_perf_live{namespace="prod"}
        values: 1 1 stale
      - series: rewards_perf_live{namespace="test"}
        values: 1x60
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples: []
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceWorkerDown", namespace="prod"}', value: 1}
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceWorkerDown", namespace="prod"}', value: 1}

  - name: a worker that was never seen is down
    interval: 1m
    input_series: []
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceWorkerDown"}', value: 1}

  - name: a standby is no problem beside a live worker, and no substitute for one
    interval: 1m
    input_series:
      - series: rewards_perf_live{pod="0"}
        values: 1x10 stale
      - series: rewards_perf_live{pod="standby"}
        values: 0x20
      - series: rewards_perf_syncing{pod="standby"}
        values: 0x20
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceWorkerDown"}', value: 1}

  - name: a long rebuild pages nobody, although old dead letters were counted before it
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x9 0x29 1x9
      - series: rewards_perf_syncing
        values: 0x9 1x29 0x9
      - series: rewards_perf_consumed_created
        values: -9000x9 600x39
      - series: rewards_agent_performance_dlq_total
        values: 7x9 0x39
      - series: rewards_agent_performance_dlq_created
        values: -9000x9 600x39
    promql_expr_test:
      - eval_time: 11m
        expr: *firing
        exp_samples: []
      - eval_time: 39m
        expr: *firing
        exp_samples: []
      - eval_time: 45m
        expr: *firing
        exp_samples: []

  - name: a sync that keeps starting again is down
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 0x20
      - series: rewards_perf_syncing
        values: 1x20
      - series: rewards_perf_consumed_created
        values: 0+60x20
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceWorkerDown"}', value: 1}

  - name: one event raises its alert for 15 minutes
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x60
      - series: rewards_agent_performance_dlq_total
        values: 3x4 4x30
      - series: rewards_agent_performance_dlq_created
        values: -9000x35
      - series: rewards_perf_row_missing_total
        values: 3x4 4x30
      - series: rewards_perf_row_missing_created
        values: -9000x35
      - series: rewards_perf_drift_total
        values: 3x4 4x30
      - series: rewards_perf_drift_created
        values: -9000x35
      - series: rewards_perf_unknown_status_total
        values: 3x4 4x30
      - series: rewards_perf_unknown_status_created
        values: -9000x35
      - series: rewards_perf_unknown_reason_total
        values: 3x4 4x30
      - series: rewards_perf_unknown_reason_created
        values: -9000x35
      - series: rewards_perf_conflicts_total
        values: 3x4 4x30
      - series: rewards_perf_conflicts_created
        values: -9000x35
      - series: rewards_perf_anomalies_total
        values: 3x4 4x30
      - series: rewards_perf_anomalies_created
        values: -9000x35
      - series: rewards_perf_currency_clashes_total
        values: 3x4 4x30
      - series: rewards_perf_currency_clashes_created
        values: -9000x35
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceDeadLetters"}', value: 1}
          - {labels: '{alertname="AgentPerformanceRowMissing"}', value: 1}
          - {labels: '{alertname="AgentPerformanceDrift"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownStatus"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownReason"}', value: 1}
          - {labels: '{alertname="AgentPerformanceConflict"}', value: 1}
          - {labels: '{alertname="AgentPerformanceAnomaly"}', value: 1}
          - {labels: '{alertname="AgentPerformanceCurrencyClash"}', value: 1}
      - eval_time: 18m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceDeadLetters"}', value: 1}
          - {labels: '{alertname="AgentPerformanceRowMissing"}', value: 1}
          - {labels: '{alertname="AgentPerformanceDrift"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownStatus"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownReason"}', value: 1}
          - {labels: '{alertname="AgentPerformanceConflict"}', value: 1}
          - {labels: '{alertname="AgentPerformanceAnomaly"}', value: 1}
          - {labels: '{alertname="AgentPerformanceCurrencyClash"}', value: 1}
      - eval_time: 21m
        expr: *firing
        exp_samples: []

  - name: an event that is counted between a restart and the next scrape is not missed
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x60
      - series: rewards_agent_performance_dlq_total
        values: 1x35
      - series: rewards_agent_performance_dlq_created
        values: -9000x4 290x30
      - series: rewards_perf_row_missing_total
        values: 1x35
      - series: rewards_perf_row_missing_created
        values: -9000x4 290x30
      - series: rewards_perf_drift_total
        values: 1x35
      - series: rewards_perf_drift_created
        values: -9000x4 290x30
      - series: rewards_perf_unknown_status_total
        values: 1x35
      - series: rewards_perf_unknown_status_created
        values: -9000x4 290x30
      - series: rewards_perf_unknown_reason_total
        values: 1x35
      - series: rewards_perf_unknown_reason_created
        values: -9000x4 290x30
      - series: rewards_perf_conflicts_total
        values: 1x35
      - series: rewards_perf_conflicts_created
        values: -9000x4 290x30
      - series: rewards_perf_anomalies_total
        values: 1x35
      - series: rewards_perf_anomalies_created
        values: -9000x4 290x30
      - series: rewards_perf_currency_clashes_total
        values: 1x35
      - series: rewards_perf_currency_clashes_created
        values: -9000x4 290x30
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceDeadLetters"}', value: 1}
          - {labels: '{alertname="AgentPerformanceRowMissing"}', value: 1}
          - {labels: '{alertname="AgentPerformanceDrift"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownStatus"}', value: 1}
          - {labels: '{alertname="AgentPerformanceUnknownReason"}', value: 1}
          - {labels: '{alertname="AgentPerformanceConflict"}', value: 1}
          - {labels: '{alertname="AgentPerformanceAnomaly"}', value: 1}
          - {labels: '{alertname="AgentPerformanceCurrencyClash"}', value: 1}
      - eval_time: 21m
        expr: *firing
        exp_samples: []

  - name: a case that is a day old and a superseded repair alert, and an applied repair doesn't
    interval: 1m
    input_series:
      - series: rewards_perf_live
        values: 1x60
      - series: rewards_correction_oldest_open_seconds
        values: 86100+60x9 0x30
      - series: rewards_correction_outcomes_total{outcome="applied"}
        values: 0+5x40
      - series: rewards_correction_outcomes_total{outcome="superseded"}
        values: 0x11 1x30
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceOldCases"}', value: 1}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="AgentPerformanceRepairSuperseded"}', value: 1}
      - eval_time: 30m
        expr: *firing
        exp_samples: []

  - name: a group of suspect amounts is one alert, which says what they share
    interval: 1m
    input_series:
      - series: rewards_correction_suspect_cases{cause="Suspect.high", what="about 80 times the usual"}
        values: 3 stale
      - series: rewards_correction_suspect_cases{cause="Suspect.high", what="about 100 times the usual"}
        values: _ 40 stale
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertname="AgentPerformanceSuspectAmounts"})
        exp_samples:
          - {labels: '{alertname="AgentPerformanceSuspectAmounts"}', value: 1}
    alert_rule_test:
      - eval_time: 1m
        alertname: AgentPerformanceSuspectAmounts
        exp_alerts:
          - exp_labels: {severity: warning, cause: Suspect.high}
            exp_annotations:
              summary: Amounts that count are far from the usual.
              description: 40 of them are about 100 times the usual.
              runbook_url: docs/correction.md#suspect-amounts
      - eval_time: 2m
        alertname: AgentPerformanceSuspectAmounts
        exp_alerts: []
