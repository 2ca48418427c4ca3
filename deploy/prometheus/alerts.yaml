# Gauges of jobs, stores and breakers describe the whole gateway, and several nodes report them: hence max, not sum.
groups:
  - name: mirapi
    rules:
      - alert: MirapiNodeDown
        expr: up{job="mirapi"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes. Check the process, and the admin token that Prometheus sends."
      - alert: MirapiRefusingWork
        expr: sum by (code) (rate(mirapi_refusals_total{code=~"overloaded|unavailable|store_full|internal_error"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The gateway is turning requests away with {{ $labels.code }}. docs/errors.md gives the cause."
      - alert: MirapiCallsFailing
        expr: |
          sum by (tenant) (rate(mirapi_requests_total{outcome="failed"}[5m]))
          / sum by (tenant) (rate(mirapi_requests_total{outcome!="refused"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the calls of {{ $labels.tenant }} fail, and nothing rescues them."
      - alert: MirapiBreakerOpen
        expr: max by (tenant, host) (mirapi_breakers{state="open"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.tenant }} for {{ $labels.host }} is open."
      - alert: MirapiAddsLatency
        expr: histogram_quantile(0.99, sum by (le) (rate(mirapi_added_latency_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The gateway adds over 100 ms to one call in a hundred. Look at its CPU, NATS and Redis."
      - alert: MirapiJobsOverdue
        expr: max(mirapi_job_overdue_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job has been due for over 10 minutes. Look for an open breaker, a rate limit or too few executors."
      - alert: MirapiJobsFailing
        expr: max(delta(mirapi_jobs{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs have failed. `mirapi jobs list --state failed` shows them."
      - alert: MirapiCallbacksFailing
        expr: |
          sum by (tenant) (rate(mirapi_callbacks_total{result!="delivered"}[5m]))
          / sum by (tenant) (rate(mirapi_callbacks_total[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most callbacks of {{ $labels.tenant }} are not getting through."
      - alert: MirapiJobStoreFilling
        expr: max(mirapi_store_bytes{store="jobs"} / mirapi_store_limit_bytes{store="jobs"}) > 0.7
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The job store is over 70% full, and new jobs stop at 80%. Purge failed jobs or raise --max-store."
      - alert: MirapiJobEventsSetAside
        expr: max(mirapi_job_events_set_aside) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events of the job stream cannot be read. The console lists them."
      - alert: MirapiJournalLosingEvents
        expr: sum by (instance) (increase(mirapi_journal_lost_events_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not journal some events, so timelines have gaps. Jobs are not affected."
      - alert: MirapiRejectingConnections
        expr: sum by (instance) (increase(mirapi_connections_rejected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has run out of file descriptors for connections. Raise its limit, or look for hanging calls."
      - alert: MirapiEvictingIdempotencyRecords
        expr: sum(increase(mirapi_idempotency_evictions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some writes are replayed for less than 24 hours. Raise --max-idempotency."
