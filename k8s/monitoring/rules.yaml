# Alerts for the projection. `critical` should page someone; `warning` can wait for the morning.
#
# Each is judged for a whole namespace, since cluster peers and a standby deployment report a lag
# of 0, and any process may count an event.
#
# Counters start again with each run, and may have risen before their first scrape, which
# `increase` can't see. So any count also fires while its counter is young. Its age comes from
# `_created`: a restart in place doesn't move `process_start_time_seconds`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: agent-performance
spec:
  groups:
    - name: agent-performance
      rules:
        # A restarted worker reports 0 until its first look, which must not resolve the alert.
        - alert: AgentPerformanceLag
          expr: max by (namespace) (max_over_time(rewards_agent_performance_lag_seconds[1m])) > 300
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Agents' numbers are more than 5 minutes behind.
            runbook_url: docs/runbooks/alerts.md#lag

        # Not `up`: a standby, or a peer without process 0, is up and writes nothing.
        # A long sync is excused, unless it keeps starting again.
        - alert: AgentPerformanceWorkerDown
          expr: |
            (
              group by (namespace) (last_over_time(rewards_perf_live[1d]))
              or absent_over_time(rewards_perf_live[1d])
            )
            unless on (namespace) rewards_perf_live == 1
            unless on (namespace) (
              rewards_perf_syncing == 1 and changes(rewards_perf_consumed_created[15m]) < 3
            )
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No worker has been live for 5 minutes.
            runbook_url: docs/runbooks/alerts.md#worker-down

        - alert: AgentPerformanceDeadLetters
          expr: |
            sum by (namespace) (
              increase(rewards_agent_performance_dlq_total[15m]) > 0
              or rewards_agent_performance_dlq_total > 0
                and time() - rewards_agent_performance_dlq_created < 900
            )
          labels:
            severity: critical
          annotations:
            summary: Invalid events went to the DLQ, and are missing from agents' numbers.
            runbook_url: docs/runbooks/dead-letters.md

        - alert: AgentPerformanceRowMissing
          expr: |
            sum by (namespace) (
              increase(rewards_perf_row_missing_total[15m]) > 0
              or rewards_perf_row_missing_total > 0
                and time() - rewards_perf_row_missing_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: A payment or cancellation came for an agent with no created accrual.
            runbook_url: docs/runbooks/odd-events.md#row-missing

        - alert: AgentPerformanceDrift
          expr: |
            sum by (namespace) (
              increase(rewards_perf_drift_total[15m]) > 0
              or rewards_perf_drift_total > 0
                and time() - rewards_perf_drift_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: Rows differed from the ledger, and were mended.
            runbook_url: docs/runbooks/alerts.md#drift

        - alert: AgentPerformanceUnknownStatus
          expr: |
            sum by (namespace) (
              increase(rewards_perf_unknown_status_total[15m]) > 0
              or rewards_perf_unknown_status_total > 0
                and time() - rewards_perf_unknown_status_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: Status changes aren't counted, because we don't know their ToStatus.
            runbook_url: docs/runbooks/odd-events.md#unknown-status

        - alert: AgentPerformanceUnknownReason
          expr: |
            sum by (namespace) (
              increase(rewards_perf_unknown_reason_total[15m]) > 0
              or rewards_perf_unknown_reason_total > 0
                and time() - rewards_perf_unknown_reason_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: A cancellation has a reason that was never seen before, so its deal stays won.
            runbook_url: docs/runbooks/alerts.md#new-cancel-reason

        - alert: AgentPerformanceConflict
          expr: |
            sum by (namespace) (
              increase(rewards_perf_conflicts_total[15m]) > 0
              or rewards_perf_conflicts_total > 0
                and time() - rewards_perf_conflicts_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: A duplicate disagrees with the fact that was counted.
            runbook_url: docs/runbooks/odd-events.md#conflict

        - alert: AgentPerformanceAnomaly
          expr: |
            sum by (namespace) (
              increase(rewards_perf_anomalies_total[15m]) > 0
              or rewards_perf_anomalies_total > 0
                and time() - rewards_perf_anomalies_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: An accrual's facts don't fit together.
            runbook_url: docs/runbooks/odd-events.md#anomaly

        - alert: AgentPerformanceCurrencyClash
          expr: |
            sum by (namespace) (
              increase(rewards_perf_currency_clashes_total[15m]) > 0
              or rewards_perf_currency_clashes_total > 0
                and time() - rewards_perf_currency_clashes_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: A row has facts in several currencies, and shows only one.
            runbook_url: docs/runbooks/odd-events.md#currency-clash

    - name: agent-performance-corrector
      rules:
        - alert: AgentPerformanceOldCases
          expr: max by (namespace) (rewards_correction_oldest_open_seconds) > 86400
          labels:
            severity: warning
          annotations:
            summary: A dead letter or a conflict has waited over a day for a decision.
            runbook_url: docs/runbooks/dead-letters.md#old-cases

        - alert: AgentPerformanceSuspectAmounts
          # `what` changes as a group grows, so it is looked up and is no part of the alert's identity.
          expr: max by (namespace, cause) (rewards_correction_suspect_cases) > 0
          labels:
            severity: warning
          annotations:
            summary: Amounts that count are far from the usual.
            description: >-
              {{ $value }} of them are
              {{ range printf "rewards_correction_suspect_cases{cause=%q}" $labels.cause | query }}{{ .Labels.what }}.{{ end }}
            runbook_url: docs/correction.md#suspect-amounts

        - alert: AgentPerformanceRepairSuperseded
          expr: |
            sum by (namespace) (
              increase(rewards_correction_outcomes_total{outcome="superseded"}[15m]) > 0
              or rewards_correction_outcomes_total{outcome="superseded"} > 0
                and time() - rewards_correction_outcomes_created < 900
            )
          labels:
            severity: warning
          annotations:
            summary: The producer's own event contradicted a repair, and has replaced it.
            runbook_url: docs/runbooks/dead-letters.md#a-repair-was-superseded
