# SPDX-License-Identifier: Apache-2.0
# For `promtool test rules`. tests/fleet/test_alerts.py runs the same rules on simulated jobs.

rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  # The culprit is alone on its host, and rank 1 had been idle for long.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 500+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 2x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, rank: "2", hostname: h2, neuroncore: "0", severity: critical}
            exp_annotations:
              summary: Job a has stopped. The culprit is rank 2, on core 0 of h2.
              description: &next >-
                Run 'nrt-tracectl snapshot --brief' on each host, and give the files to 'nrt-tracectl diagnose'.

  # An idle rank does not stand in for a culprit that is not scraped.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 500+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, severity: critical}
            exp_annotations:
              summary: Job a has stopped. No culprit can be named among the ranks that are scraped.
              description: *next

  # Most ranks are absent, so they may be waiting where nothing is traced.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 2x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, severity: critical}
            exp_annotations:
              summary: Job a has stopped. No culprit can be named among the ranks that are scraped.
              description: *next

  # The culprit died, and is still named after its series have gone.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="dead"}'
        values: 1 1 1 stale
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11 71 131 stale
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1 1 1 stale
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job_id: a, rank: "1", hostname: h1, neuroncore: "0", severity: critical}
            exp_annotations:
              summary: Job a has stopped. The culprit is rank 1, on core 0 of h1.
              description: *next

  # A launcher killed a second rank at once, and nothing says which went first.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_finding{job_id="a",rank="3",hostname="h3",neuroncore="0",instance="a3",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="3",hostname="h3",neuroncore="0",instance="a3",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="3",hostname="h3",neuroncore="0",instance="a3"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="3",hostname="h3",neuroncore="0",instance="a3"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="dead"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2",posture="dead"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 2x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, severity: critical}
            exp_annotations:
              summary: Job a has stopped. No culprit can be named among the ranks that are scraped.
              description: *next

  # A host suspects its own device, but the job waits for a rank elsewhere.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_finding{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",kind="hang",standing="culprit"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2",posture="absent"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="2",hostname="h2",neuroncore="0",instance="a2"}'
        values: 2x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, rank: "2", hostname: h2, neuroncore: "0", severity: critical}
            exp_annotations:
              summary: Job a has stopped. The culprit is rank 2, on core 0 of h2.
              description: *next

  # Every rank waits, so that device is the suspect.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_finding{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",kind="hang",standing="culprit"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job_id: a, rank: "1", hostname: h1, neuroncore: "0", severity: critical}
            exp_annotations:
              summary: Job a has stopped. The culprit is rank 1, on core 0 of h1.
              description: *next

  # The others wait for a load or a checkpoint.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="hang",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 10+60x9
      - series: 'nrt_trace_rank_wait_seconds_total{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 3x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1",posture="busy"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="1",hostname="h1",neuroncore="0",instance="a1"}'
        values: 1x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m

  # The job was cancelled.
  - interval: 1m
    input_series:
      - series: 'nrt_trace_rank_finding{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",kind="crash",standing="waiting"}'
        values: 1x9
      - series: 'nrt_trace_rank_posture{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0",posture="dead"}'
        values: 1x9
      - series: 'nrt_trace_rank_progress_age_seconds{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 11+60x9
      - series: 'nrt_trace_rank_number{job_id="a",rank="0",hostname="h0",neuroncore="0",instance="a0"}'
        values: 0x9
    alert_rule_test:
      - alertname: NeuronJobStopped
        eval_time: 3m

  - interval: 1m
    input_series:
      - {series: 'nrt_trace_cursor_lost_total{cursor="default"}', values: 0+1000x10}
      - {series: 'nrt_trace_cursor_lost_total{cursor="@spool"}', values: 0 0 0 5 5 5 5 5 5 5 5}
      - {series: 'nrt_trace_numerical_errors_total{neuroncore="0",pid="10"}', values: _ _ 1 1 1 1 1 1 1 1 1}
      - {series: 'nrt_trace_numerical_errors_total{neuroncore="1",pid="11"}', values: 0+0x10}
    alert_rule_test:
      - alertname: NeuronTraceEventsLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {cursor: "@spool", severity: warning}
            exp_annotations: {summary: "Trace events are being lost; see 'nrt-tracectl status'"}
      - alertname: NeuronNumericalErrors
        eval_time: 4m
        exp_alerts:
          - exp_labels: {neuroncore: "0", pid: "10", severity: critical}
            exp_annotations: {summary: Core 0 of pid 10 reports numerical errors}
      - {alertname: NeuronTraceEventsLost, eval_time: 10m}
      - {alertname: NeuronNumericalErrors, eval_time: 10m}

  - interval: 1m
    input_series:
      - {series: 'nrt_trace_folder_failing{folder="history"}', values: 0 1 1 1 1 0 0}
      - {series: 'nrt_trace_folder_failing{folder="spool"}', values: 0 0 0 1 0 0 0}
    alert_rule_test:
      - alertname: NeuronTraceFolderFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {folder: history, severity: warning}
            exp_annotations: {summary: "The history folder cannot be written; see 'nrt-tracectl status'"}
      - {alertname: NeuronTraceFolderFailing, eval_time: 6m}
