# promtool test rules deploy/prometheus/alerts.test.yml
# Each case lists every alert that fires, so a rule that fires when it should not fails it too.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a busy, healthy deployment is quiet
    interval: 1m
    input_series:
      - { series: 'belay_info{instance="api"}', values: 1x60 }
      - { series: 'belay_postgres_up{instance="api"}', values: 1x20 0 1x39 }
      - { series: belay_unknown_outcome_age_seconds, values: 0+60x10 0x50 }
      - { series: belay_failed_undos, values: 0x60 }
      - { series: belay_comparison_due, values: 0x20 1 1 0x38 }
      - { series: belay_restore_open, values: 0x60 }
      - { series: belay_lost_writes, values: 0x60 }
      - { series: belay_outbox_lag_seconds, values: 0x20 90 0x39 }
      - { series: belay_ready_runs, values: 40x60 }
      - { series: 'belay_breaker_open{model="m"}', values: 1x16 stale }
      - { series: 'belay_open_review_age_seconds{kind="audit",role="qa"}', values: 900000x60 }
      - { series: 'belay_open_review_age_seconds{kind="approval",role="finance"}', values: 0+60x60 }
      - { series: 'belay_failing_deliveries{webhook="chat",status="failed"}', values: 3x60 }
      - { series: 'belay_activity_duration_seconds_count{outcome="ok"}', values: 0+100x60 }
      - { series: 'belay_activity_duration_seconds_count{outcome="interrupted"}', values: 0+100x60 }
      - { series: 'belay_runs_closed_total{flow="desk",status="completed"}', values: 0+50x60 }
      - { series: 'belay_runs_closed_total{flow="desk",status="failed"}', values: 0+1x60 }
      - { series: 'belay_runs_closed_total{flow="rare",status="failed"}', values: 0x10 1x50 }
      - { series: 'belay_tool_calls_total{tool="refund",outcome="refused"}', values: 0+10x60 }
      - { series: 'belay_tool_calls_total{tool="refund",outcome="failed"}', values: 0+1x60 }
      - { series: 'belay_model_calls_total{model="m",outcome="ok"}', values: 0+100x60 }
      - { series: 'belay_model_calls_total{model="m",outcome="model_timeout"}', values: 0+2x60 }
      - { series: 'belay_http_requests_total{status="404"}', values: 0+100x60 }
      - { series: 'belay_http_requests_total{status="500"}', values: 0+2x60 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: what two processes both report fires once, with its true value
    interval: 1m
    input_series:
      - { series: belay_info, values: 1x40 }
      - { series: 'belay_failed_undos{instance="api"}', values: 2x40 }
      - { series: 'belay_failed_undos{instance="worker"}', values: 2x40 }
      - { series: 'belay_unknown_outcome_age_seconds{instance="api"}', values: 0+60x40 }
      - { series: 'belay_unknown_outcome_age_seconds{instance="worker"}', values: 0+60x40 }
      - { series: 'belay_open_review_age_seconds{instance="api",kind="approval",role="finance"}', values: 90000x40 }
      - { series: 'belay_open_review_age_seconds{instance="worker",kind="approval",role="finance"}', values: 90000x40 }
      - { series: 'belay_failing_deliveries{instance="api",webhook="chat",status="pending"}', values: 3x40 }
      - { series: 'belay_failing_deliveries{instance="worker",webhook="chat",status="pending"}', values: 3x40 }
      - { series: 'belay_breaker_open{instance="api",model="m"}', values: 1x40 }
      - { series: 'belay_breaker_open{instance="worker",model="m"}', values: 1x40 }
    alert_rule_test:
      - alertname: BelayUndoFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 2 write(s) still stand that were to be undone.
              description: Run "belay reviews list --kind undo_failed", then retry or resolve each.
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="BelayUndoFailed"}', value: 1 }
          - { labels: '{alertname="BelayOutcomeUnknown"}', value: 1 }
          - { labels: '{alertname="BelayReviewWaiting"}', value: 1 }
          - { labels: '{alertname="BelayWebhookFailing"}', value: 1 }
          - { labels: '{alertname="BelayBreakerOpen"}', value: 1 }

  - name: failures are summed over processes, across a restart
    interval: 1m
    input_series:
      - { series: belay_info, values: 1x30 }
      - { series: 'belay_runs_closed_total{instance="a",flow="desk",status="completed"}', values: 0+4x30 }
      - { series: 'belay_runs_closed_total{instance="b",flow="desk",status="failed"}', values: 0+1x20 1+1x9 }
      - { series: 'belay_tool_calls_total{tool="refund",outcome="ok"}', values: 0+2x30 }
      - { series: 'belay_tool_calls_total{tool="refund",outcome="denied"}', values: 0+50x30 }
      - { series: 'belay_tool_calls_total{tool="refund",outcome="unknown"}', values: 0+1x30 }
      - { series: 'belay_model_calls_total{model="m",outcome="model_rate_limited"}', values: 0+1x30 }
      - { series: 'belay_activity_duration_seconds_count{outcome="failed"}', values: 0+12x30 }
      - { series: 'belay_http_requests_total{status="201"}', values: 0+20x30 }
      - { series: 'belay_http_requests_total{status="503"}', values: 0+2x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="BelayRunsFailing"}', value: 1 }
          - { labels: '{alertname="BelayToolFailing"}', value: 1 }
          - { labels: '{alertname="BelayModelFailing"}', value: 1 }
          - { labels: '{alertname="BelayActivitiesFailing"}', value: 1 }
          - { labels: '{alertname="BelayApiFailing"}', value: 1 }

  - name: a healthy environment does not hide one that has no worker, no Temporal and no Postgres
    interval: 1m
    input_series:
      - { series: belay_info, values: 1x10 }
      - { series: 'belay_ready_runs{environment="staging"}', values: 1x10 }
      - { series: 'belay_activity_duration_seconds_count{environment="staging",outcome="ok"}', values: 0+9x10 }
      - { series: 'belay_ready_runs{environment="production"}', values: 7x10 }
      - { series: 'belay_outbox_lag_seconds{environment="production"}', values: 0+60x10 }
      - { series: 'belay_postgres_up{environment="production",instance="api"}', values: 0x10 }
    promql_expr_test:
      - expr: count by (alertname, environment) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BelayRunsNotMoving",environment="production"}', value: 1 }
          - { labels: '{alertname="BelayOutboxLagging",environment="production"}', value: 1 }
          - { labels: '{alertname="BelayPostgresUnreachable",environment="production"}', value: 1 }

  - name: a restore is critical while runs wait or writes are missing, and a warning until it is closed
    interval: 1m
    input_series:
      - { series: belay_info, values: 1x30 }
      - { series: belay_comparison_due, values: 1x5 0x24 }
      - { series: belay_restore_open, values: 0x5 1x24 }
      - { series: belay_lost_writes, values: 0x5 3x9 0x14 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="BelayComparisonDue"}', value: 1 }
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BelayWritesLost"}', value: 1 }
          - { labels: '{alertname="BelayRestoreOpen"}', value: 1 }
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="BelayRestoreOpen"}', value: 1 }

  - name: silence is an alert
    interval: 1m
    input_series:
      - { series: belay_info, values: 1 1 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="BelayNotScraped"}', value: 1 }
