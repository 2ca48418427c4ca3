# For promtool test rules. In each case all is well for 10 minutes, and then it is not.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mirapi",instance="a"}', values: 1x10 0x10}
      - {series: 'up{job="mirapi",instance="b"}', values: 1x19 0 0}
    alert_rule_test:
      - {alertname: MirapiNodeDown, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiNodeDown
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, job: mirapi, instance: a}
            exp_annotations:
              summary: "a does not answer scrapes. Check the process, and the admin token that Prometheus sends."
  - interval: 1m
    input_series:
      - {series: 'mirapi_refusals_total{code="overloaded"}', values: 0x10 1+1x10}
      - {series: 'mirapi_refusals_total{code="unauthorized"}', values: 0+100x21}
    alert_rule_test:
      - {alertname: MirapiRefusingWork, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiRefusingWork
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, code: overloaded}
            exp_annotations:
              summary: "The gateway is turning requests away with overloaded. docs/errors.md gives the cause."
  - interval: 1m
    input_series:
      - {series: 'mirapi_requests_total{tenant="a",outcome="failed"}', values: 0x10 6+6x10}
      - {series: 'mirapi_requests_total{tenant="a",outcome="answered"}', values: 0+94x21}
      - {series: 'mirapi_requests_total{tenant="b",outcome="failed"}', values: 0+4x21}
      - {series: 'mirapi_requests_total{tenant="b",outcome="answered"}', values: 0+96x21}
    alert_rule_test:
      - {alertname: MirapiCallsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiCallsFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: a}
            exp_annotations:
              summary: "Over 5% of the calls of a fail, and nothing rescues them."
  - interval: 1m
    input_series:
      - {series: 'mirapi_breakers{tenant="a",host="h:443",state="open",instance="1"}', values: _x10 1x11}
      - {series: 'mirapi_breakers{tenant="a",host="h:443",state="open",instance="2"}', values: _x10 1x11}
      - {series: 'mirapi_breakers{tenant="a",host="i:443",state="held"}', values: 1x21}
    alert_rule_test:
      - {alertname: MirapiBreakerOpen, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiBreakerOpen
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a, host: "h:443"}
            exp_annotations:
              summary: "The breaker of a for h:443 is open."
  - interval: 1m
    input_series:
      - {series: 'mirapi_added_latency_seconds_bucket{le="0.1"}', values: 0+100x10 1090+90x10}
      - {series: 'mirapi_added_latency_seconds_bucket{le="0.25"}', values: 0+100x21}
      - {series: 'mirapi_added_latency_seconds_bucket{le="+Inf"}', values: 0+100x21}
    alert_rule_test:
      - {alertname: MirapiAddsLatency, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiAddsLatency
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The gateway adds over 100 ms to one call in a hundred. Look at its CPU, NATS and Redis."
  - interval: 1m
    input_series:
      - {series: 'mirapi_job_overdue_seconds', values: 600x10 601x10}
    alert_rule_test:
      - {alertname: MirapiJobsOverdue, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiJobsOverdue
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A job has been due for over 10 minutes. Look for an open breaker, a rate limit or too few executors."
  - interval: 1m
    input_series:
      - {series: 'mirapi_jobs{state="failed"}', values: 5x10 6x10}
      - {series: 'mirapi_jobs{state="waiting"}', values: 0+9x21}
    alert_rule_test:
      - {alertname: MirapiJobsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiJobsFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Jobs have failed. `mirapi jobs list --state failed` shows them."
  - interval: 1m
    input_series:
      - {series: 'mirapi_callbacks_total{tenant="a",result="retried"}', values: 0+1x10 40+30x10}
      - {series: 'mirapi_callbacks_total{tenant="a",result="delivered"}', values: 0+10x21}
    alert_rule_test:
      - {alertname: MirapiCallbacksFailing, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiCallbacksFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a}
            exp_annotations:
              summary: "Most callbacks of a are not getting through."
  - interval: 1m
    input_series:
      - {series: 'mirapi_store_bytes{store="jobs"}', values: 70x10 71x10}
      - {series: 'mirapi_store_limit_bytes{store="jobs"}', values: 100x21}
      - {series: 'mirapi_store_bytes{store="journal"}', values: 100x21}
      - {series: 'mirapi_store_limit_bytes{store="journal"}', values: 100x21}
    alert_rule_test:
      - {alertname: MirapiJobStoreFilling, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiJobStoreFilling
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The job store is over 70% full, and new jobs stop at 80%. Purge failed jobs or raise --max-store."
  - interval: 1m
    input_series:
      - {series: 'mirapi_job_events_set_aside', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: MirapiJobEventsSetAside, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiJobEventsSetAside
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Events of the job stream cannot be read. The console lists them."
  - interval: 1m
    input_series:
      - {series: 'mirapi_journal_lost_events_total{instance="a"}', values: 3x10 4x10}
    alert_rule_test:
      - {alertname: MirapiJournalLosingEvents, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiJournalLosingEvents
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a could not journal some events, so timelines have gaps. Jobs are not affected."
  - interval: 1m
    input_series:
      - {series: 'mirapi_connections_rejected_total{instance="a"}', values: 0x10 7x10}
    alert_rule_test:
      - {alertname: MirapiRejectingConnections, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiRejectingConnections
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a has run out of file descriptors for connections. Raise its limit, or look for hanging calls."
  - interval: 1m
    input_series:
      - {series: 'mirapi_idempotency_evictions_total{instance="a"}', values: 0x10 1+1x10}
    alert_rule_test:
      - {alertname: MirapiEvictingIdempotencyRecords, eval_time: 9m, exp_alerts: []}
      - alertname: MirapiEvictingIdempotencyRecords
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Some writes are replayed for less than 24 hours. Raise --max-idempotency."
