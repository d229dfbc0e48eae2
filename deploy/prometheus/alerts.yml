# Every process reports the whole deployment's gauges, so they are read with max. Counters are summed.
# If one Prometheus scrapes several deployments, give their targets a label "environment".
groups:
  - name: belay-writes
    rules:
      - alert: BelayOutcomeUnknown
        expr: max by (environment) (belay_unknown_outcome_age_seconds) > 15 * 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Nobody knows whether a write has landed, {{ $value | humanizeDuration }} after it was sent.
          description: Run "belay actions list --status unknown", look in the target system, and decide the review.

      - alert: BelayUndoFailed
        expr: max by (environment) (belay_failed_undos) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} write(s) still stand that were to be undone."
          description: Run "belay reviews list --kind undo_failed", then retry or resolve each.

      - alert: BelayWritesLost
        expr: max by (environment) (belay_lost_writes) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The database has gone back in time, and the ledger lacks {{ $value }} write(s) that were sent.
          description: Run "belay restore status", and find each in the target system by its key.

      - alert: BelayRestoreOpen
        expr: max by (environment) (belay_restore_open) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The database has gone back in time, by a restore or a failover.
          description: Run "belay restore status", see to what it lists, and then run "belay restore close".

      - alert: BelayReviewWaiting
        expr: max by (environment, role) (belay_open_review_age_seconds{kind=~"approval|escalation"}) > 24 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A run has waited {{ $value | humanizeDuration }} for the role {{ $labels.role }}.
          description: Run "belay reviews list", or give the rule a reminder and an escalation.

  # A share counts from five failures on, so that one failure in a quiet hour wakes nobody.
  - name: belay-runs
    rules:
      - alert: BelayRunsFailing
        expr: |
          (sum by (environment, flow) (increase(belay_runs_closed_total{status="failed"}[15m])) >= 5)
            / sum by (environment, flow) (increase(belay_runs_closed_total[15m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.flow }} fail."
          description: Run "belay runs list --status failed", and "belay runs show" on one of them.

      - alert: BelayToolFailing
        expr: |
          (sum by (environment, tool) (increase(belay_tool_calls_total{outcome=~"failed|unknown"}[15m])) >= 5)
            / sum by (environment, tool) (increase(belay_tool_calls_total{outcome!~"denied|invalid"}[15m])) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of {{ $labels.tool }} fail."
          description: Check the system behind the tool. The journal of each run has the error.

      - alert: BelayModelFailing
        expr: |
          (sum by (environment, model) (increase(belay_model_calls_total{outcome!="ok"}[15m])) >= 5)
            / sum by (environment, model) (increase(belay_model_calls_total[15m])) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} fail."
          description: The label "outcome" of belay_model_calls_total has the error code.

      # An open breaker stops the requests, and with them the alert above.
      - alert: BelayBreakerOpen
        expr: max by (environment, model) (belay_breaker_open) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The circuit breaker of {{ $labels.model }} stays open.
          description: Check the provider. Agents use their fallback model meanwhile, if they have one.

  - name: belay-processes
    rules:
      - alert: BelayNotScraped
        expr: absent(belay_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Belay process reports metrics, so no other alert can fire.
          description: Check that the processes are up, and were started with --metrics-port.

      - alert: BelayPostgresUnreachable
        expr: belay_postgres_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} gets no answer from Postgres."
          description: No run starts or moves on this process until it does.

      - alert: BelayOutboxLagging
        expr: max by (environment) (belay_outbox_lag_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Starts and decisions have not reached Temporal for {{ $value | humanizeDuration }}.
          description: Check Temporal. They are kept in Postgres, and are relayed when it is back.

      - alert: BelayRunsNotMoving
        expr: |
          max by (environment) (belay_ready_runs) > 0
            unless sum by (environment) (rate(belay_activity_duration_seconds_count{outcome="ok"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} run(s) are ready, and no worker is finishing any work."
          description: Check that a worker is up, is scraped, and has the same BELAY_TASK_QUEUE as the API.

      - alert: BelayComparisonDue
        expr: max by (environment) (belay_comparison_due) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Postgres has been restarted or restored, and no run moves until a worker has compared it with Temporal.
          description: Check that a worker is up, and that Temporal can list workflows. Search the worker's log for "comparison".

      - alert: BelayActivitiesFailing
        expr: sum by (environment) (increase(belay_activity_duration_seconds_count{outcome="failed"}[5m])) >= 20
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Activities keep failing and being retried.
          description: Search the workers' logs for "An activity failed". Each line names its run.

      - alert: BelayApiFailing
        expr: |
          (sum by (environment) (increase(belay_http_requests_total{status=~"5.."}[5m])) >= 5)
            / sum by (environment) (increase(belay_http_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to the API fail."
          description: Status 503 means Postgres. For 500, search the API's log for "A request failed".

      - alert: BelayWebhookFailing
        expr: max by (environment, webhook) (belay_failing_deliveries{status="pending"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The webhook {{ $labels.webhook }} has {{ $value }} event(s) that it has not accepted.
          description: Run "belay webhooks failures". Reviewers may not be hearing of their reviews.
