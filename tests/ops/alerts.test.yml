# For `promtool test rules`. Each case has a job that must fire and look-alikes that must not.
rule_files: [../../docker/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a dead worker and a vanished group fire, a restart and another program do not
    interval: 1m
    input_series:
      - {series: 'up{job="siftline", instance="dead"}', values: 1x4 0x15}
      - {series: 'up{job="siftline", instance="restarted"}', values: 1x12 0 0 1x5}
      - {series: 'up{job="siftline", instance="scaled-in"}', values: 1x4 stale}
      - {series: 'up{job="siftline-gone", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="postgres", instance="a"}', values: 0x20}
    promql_expr_test:
      - expr: &firing count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="SiftlineWorkerDown", job="siftline", instance="dead"}', value: 1}
          - {labels: '{alertname="SiftlineWorkerDown", job="siftline-gone"}', value: 1}

  - name: a paused worker and a broken file fire, a start and a quick fix do not
    interval: 1m
    input_series:
      - {series: 'siftline_ready{job="paused"}', values: 1 0x10}
      - {series: 'siftline_ready{job="starting"}', values: _x8 0x2}
      - {series: 'siftline_model_stale{job="broken"}', values: 0 1x10}
      - {series: 'siftline_model_stale{job="fixed"}', values: 0 1x2 0x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SiftlineNotReady", job="paused"}', value: 1}
          - {labels: '{alertname="SiftlineModelStale", job="broken"}', value: 1}

  - name: growing and stuck lag fire, a draining backlog and a small lag do not
    interval: 1m
    input_series:
      - {series: 'siftline_consumer_lag{job="growing", topic="t", partition="0"}', values: 0+500x30}
      - {series: 'siftline_consumer_lag{job="stuck", topic="t", partition="0"}', values: 4000x30}
      - {series: 'siftline_consumer_lag{job="draining", topic="t", partition="0"}', values: 900000-10000x30}
      - {series: 'siftline_consumer_lag{job="small", instance="a", topic="t", partition="0"}', values: 600+1x30}
      - {series: 'siftline_consumer_lag{job="small", instance="b", topic="t", partition="0"}', values: 600+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="SiftlineLagGrowing", job="growing"}', value: 1}
          - {labels: '{alertname="SiftlineLagGrowing", job="stuck"}', value: 1}

  - name: a slow tail fires, a rare slow event does not
    interval: 1m
    input_series:
      - {series: 'siftline_event_latency_seconds_bucket{job="slow", le="1.0"}', values: 0+950x20}
      - {series: 'siftline_event_latency_seconds_bucket{job="slow", le="2.5"}', values: 0+1000x20}
      - {series: 'siftline_event_latency_seconds_bucket{job="slow", le="+Inf"}', values: 0+1000x20}
      - {series: 'siftline_event_latency_seconds_bucket{job="fine", le="1.0"}', values: 0+995x20}
      - {series: 'siftline_event_latency_seconds_bucket{job="fine", le="2.5"}', values: 0+1000x20}
      - {series: 'siftline_event_latency_seconds_bucket{job="fine", le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SiftlineSlow", job="slow"}', value: 1}

  - name: dead letters fire by their share, also when nothing is labelled
    interval: 1m
    input_series:
      - {series: 'siftline_events_total{job="some"}', values: 0+950x20}
      - {series: 'siftline_dead_letters_total{job="some", reason="a"}', values: 0+50x20}
      - {series: 'siftline_events_total{job="all"}', values: 0x20}
      - {series: 'siftline_dead_letters_total{job="all", reason="a"}', values: 0+5x20}
      - {series: 'siftline_events_total{job="busy"}', values: 0+100000x20}
      - {series: 'siftline_dead_letters_total{job="busy", reason="a"}', values: 0+50x20}
      - {series: 'siftline_events_total{job="idle"}', values: 0x20}
      - {series: 'siftline_dead_letters_total{job="idle", reason="a"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SiftlineDeadLetters", job="some"}', value: 1}
          - {labels: '{alertname="SiftlineDeadLetters", job="all"}', value: 1}

  - name: three classifiers do not thin out the share of dead letters, and one refused copy is enough
    interval: 1m
    input_series:
      - {series: 'siftline_events_total{job="three", classifier="a", label="x"}', values: 0+490x20}
      - {series: 'siftline_events_total{job="three", classifier="a", label="y"}', values: 0+490x20}
      - {series: 'siftline_events_total{job="three", classifier="b"}', values: 0+980x20}
      - {series: 'siftline_events_total{job="three", classifier="c"}', values: 0+980x20}
      - {series: 'siftline_dead_letters_total{job="three", reason="a"}', values: 0+20x20}
      - {series: 'siftline_dead_letters_total{job="refused", reason="route_refused"}', values: 0x10 1x10}
      - {series: 'siftline_dead_letters_total{job="three", reason="route_refused"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SiftlineDeadLetters", job="three"}', value: 1}
          - {labels: '{alertname="SiftlineCopiesRefused", job="refused"}', value: 1}

  - name: each classifier has its own version and its own confidence
    interval: 1m
    input_series:
      - {series: 'siftline_model_info{instance="a", classifier="same", version="1"}', values: 1x240}
      - {series: 'siftline_model_info{instance="b", classifier="same", version="1"}', values: 1x240}
      - {series: 'siftline_model_info{instance="a", classifier="split", version="2"}', values: 1x240}
      - {series: 'siftline_model_info{instance="b", classifier="split", version="3"}', values: 1x240}
      - {series: 'siftline_events_total{classifier="drifting"}', values: 0+100x240}
      - {series: 'siftline_confidence_sum{classifier="drifting"}', values: 0+90x180 16275+75x59}
      - {series: 'siftline_events_total{classifier="steady"}', values: 0+100x240}
      - {series: 'siftline_confidence_sum{classifier="steady"}', values: 0+90x240}
    promql_expr_test:
      - expr: count by (alertname, classifier) (ALERTS{alertstate="firing"})
        eval_time: 230m
        exp_samples:
          - {labels: '{alertname="SiftlineModelsDiffer", classifier="split"}', value: 1}
          - {labels: '{alertname="SiftlineConfidenceDrifting", classifier="drifting"}', value: 1}

  - name: expired input fires, also when a worker met it before its first scrape
    interval: 1m
    input_series:
      - {series: 'siftline_offset_gaps_total{job="running"}', values: 0x70 1x20}
      - {series: 'siftline_offset_gaps_total{job="starting"}', values: _x70 1x20}
      - {series: 'siftline_offset_gaps_total{job="long-ago"}', values: 0 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="SiftlineEventsExpired", job="running"}', value: 1}
          - {labels: '{alertname="SiftlineEventsExpired", job="starting"}', value: 1}

  - name: a worker left on another model fires, workers that keep changing together do not
    interval: 1m
    input_series:
      - {series: 'siftline_model_info{job="split", instance="a", version="1"}', values: 1x15}
      - {series: 'siftline_model_info{job="split", instance="b", version="2"}', values: 1x15}
      - {series: 'siftline_model_info{job="same", instance="a", version="1"}', values: 1x15}
      - {series: 'siftline_model_info{job="same", instance="b", version="1"}', values: 1x15}
      - {series: 'siftline_model_info{job="moving", instance="a", version="1"}', values: 1x3 stale}
      - {series: 'siftline_model_info{job="moving", instance="a", version="3"}', values: _x4 1x3 stale}
      - {series: 'siftline_model_info{job="moving", instance="a", version="5"}', values: _x8 1x4}
      - {series: 'siftline_model_info{job="moving", instance="b", version="2"}', values: 1x3 stale}
      - {series: 'siftline_model_info{job="moving", instance="b", version="4"}', values: _x4 1x3 stale}
      - {series: 'siftline_model_info{job="moving", instance="b", version="6"}', values: _x8 1x4}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="SiftlineModelsDiffer", job="split"}', value: 1}

  - name: falling confidence fires, a low but steady one and a handful of events do not
    interval: 1m
    input_series:
      - {series: 'siftline_events_total{job="drifting"}', values: 0+100x240}
      - {series: 'siftline_confidence_sum{job="drifting"}', values: 0+90x180 16260+60x59}
      - {series: 'siftline_events_total{job="steady"}', values: 0+100x240}
      - {series: 'siftline_confidence_sum{job="steady"}', values: 0+60x240}
      - {series: 'siftline_events_total{job="quiet"}', values: 0+1x240}
      - {series: 'siftline_confidence_sum{job="quiet"}', values: 0+0.9x180 162.6+0.6x59}
    promql_expr_test:
      - expr: *firing
        eval_time: 225m
        exp_samples:
          - {labels: '{alertname="SiftlineConfidenceDrifting", job="drifting"}', value: 1}
