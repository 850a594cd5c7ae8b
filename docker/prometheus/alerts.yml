# Consumer groups are told apart by job, namespace and app_kubernetes_io_instance: each must differ in one.
# docs/operations.md has a longer runbook for each alert.
groups:
  - name: siftline
    rules:
      # Scrape annotations put every program's pods into one job, such as kubernetes-pods. So a worker is known
      # by its job's name, by the manifest's pod label, or by having served siftline's metrics.
      - record: instance:siftline_up
        expr: |
          up{job=~"siftline.*"}
          or up{app_kubernetes_io_name="siftline"}
          or (up and max_over_time(siftline_ready[1d]))
      # For a moment in a rebalance, two workers may both report a partition.
      - record: job:siftline_consumer_lag:sum
        expr: |
          sum by (job, namespace, app_kubernetes_io_instance)
            (max by (job, namespace, app_kubernetes_io_instance, topic, partition) (siftline_consumer_lag))
      # Each of a worker's classifiers counts every event.
      - record: job:siftline_events:rate5m
        expr: |
          sum by (job, namespace, app_kubernetes_io_instance)
            (max without (classifier) (sum without (label, stage) (rate(siftline_events_total[5m]))))
      - record: job:siftline_dead_letters:rate5m
        expr: sum by (job, namespace, app_kubernetes_io_instance) (rate(siftline_dead_letters_total[5m]))
      - record: job:siftline_confidence_sum:rate5m
        expr: sum by (job, namespace, app_kubernetes_io_instance, classifier) (rate(siftline_confidence_sum[5m]))
      - record: job:siftline_answers:rate5m
        expr: sum by (job, namespace, app_kubernetes_io_instance, classifier) (rate(siftline_events_total[5m]))

      - alert: SiftlineWorkerDown
        # Service discovery forgets a dead worker, so a group that was there within the day is checked too.
        expr: |
          instance:siftline_up == 0
          or (
            max by (job, namespace, app_kubernetes_io_instance) (max_over_time(instance:siftline_up[1d]))
            unless on (job, namespace, app_kubernetes_io_instance) instance:siftline_up
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A worker does not answer, or none is left.
          runbook: Read its last log line. Exit status 2 is a wrong setting or file, 1 a topic it cannot write.

      - alert: SiftlineNotReady
        expr: siftline_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker runs but labels nothing, or leaves an input out.
          runbook: Its /readyz names the cause, such as a broker outage or too many dead letters.

      - alert: SiftlineLagGrowing
        # Level counts too: a worker that commits nothing behind a quiet topic is as bad.
        expr: job:siftline_consumer_lag:sum > 1000 and deriv(job:siftline_consumer_lag:sum[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Events wait, and the workers are not catching up.
          runbook: If each worker uses a full core, add workers, up to the partition count. If not, check the brokers.

      - alert: SiftlineSlow
        expr: |
          histogram_quantile(0.99, sum by (job, namespace, app_kubernetes_io_instance, le)
            (rate(siftline_event_latency_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One event in a hundred takes over a second from poll to acknowledgement.
          runbook: The panel "Time in each step" shows whether classifying or the brokers take the time.

      - alert: SiftlineDeadLetters
        expr: |
          job:siftline_dead_letters:rate5m
            > 0.01 * (job:siftline_dead_letters:rate5m + job:siftline_events:rate5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the records become dead letters.
          runbook: Find the reason on the dashboard, fix the producer or text_fields, then run siftline replay.

      - alert: SiftlineCopiesRefused
        # A route is often for a rare label, so its refusals would never reach the share above.
        expr: increase(siftline_dead_letters_total{reason="route_refused"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A route's topic does not take its copies.
          runbook: The log names the topic and the limit. Change that, then run siftline replay.

      - alert: SiftlineEventsExpired
        expr: increase(siftline_offset_gaps_total[1h]) > 0 or (siftline_offset_gaps_total > 0 unless siftline_offset_gaps_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: Retention deleted events before they were labelled.
          runbook: The log gives the offsets. Have them produced again, and lengthen the input's retention.

      - alert: SiftlineModelsDiffer
        # While corrections pour in, every version is short-lived and workers are seconds apart.
        # They disagree for good only if one of them has stood still.
        expr: |
          count by (job, namespace, app_kubernetes_io_instance, classifier)
            (count by (job, namespace, app_kubernetes_io_instance, classifier, version) (siftline_model_info)) > 1
          and on (job, namespace, app_kubernetes_io_instance, classifier)
            (siftline_model_info and siftline_model_info offset 5m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers of one group label with different models.
          runbook: Compare their files, settings and releases. A roll-out may have stopped half-way.

      - alert: SiftlineModelStale
        expr: siftline_model_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed file or correction cannot be used, so an older model is labelling.
          runbook: The log names the file and the row. Fix it before a restart, which would fail.

      - alert: SiftlineConfidenceDrifting
        # The last half hour against the day before it, given a few hundred events to go by.
        expr: |
          sum_over_time(job:siftline_confidence_sum:rate5m[30m]) / sum_over_time(job:siftline_answers:rate5m[30m])
            < sum_over_time(job:siftline_confidence_sum:rate5m[1d] offset 30m)
              / sum_over_time(job:siftline_answers:rate5m[1d] offset 30m) - 0.1
          and avg_over_time(job:siftline_answers:rate5m[30m]) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Mean confidence is more than 0.1 under that of the last day.
          runbook: If the model changed then, undo that. If not, the texts did; run siftline review and add corrections.
