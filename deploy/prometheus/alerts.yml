# SPDX-License-Identifier: Apache-2.0
# Each daemon judges the ranks on its own host. These rules put the hosts of a job together by the judge's own
# tests, so that one alert fires for a job. A job is a namespace, a job_id and a restart count.

groups:
  # The rules of a group run in order, and each uses those before it.
  - name: nrt-trace-jobs
    rules:
      # Jobs without an id cannot be matched between hosts, so each host's is a job of its own.
      - record: nrt_trace:rank:finding
        expr: >-
          nrt_trace_rank_finding{job_id!=""}
          or label_replace(nrt_trace_rank_finding{job_id=""}, "job_id", "unnamed@$1", "hostname", "(.*)")

      # Ranks that share a number are replicas, and only their own host can tell which wait for which.
      - record: nrt_trace:job:has_replicas
        expr: >-
          group by (namespace, job_id, restart) (
            count by (namespace, job_id, restart, rank) (
              group by (namespace, job_id, restart, rank, instance, producer) (
                nrt_trace_rank_executions_begun_total > 0)) > 1)

      # A hang or a crash

      # A cancelled job has a crash too, but nobody in it was kept waiting and nobody is to blame.
      - record: nrt_trace:rank:held_up
        expr: >-
          group without (kind, standing) (
            nrt_trace:rank:finding{kind="hang", standing="waiting"}
            or (nrt_trace:rank:finding{kind="crash", standing="waiting"}
              and on (instance, producer, neuroncore) nrt_trace_rank_posture{posture=~"waiting|timed_out"})
            or (nrt_trace:rank:finding{kind="crash", standing="waiting"}
              and on (namespace, job_id, restart) nrt_trace:rank:finding{kind="crash", standing="culprit"}))

      - record: nrt_trace:job:stopped
        expr: >-
          group by (namespace, job_id, restart) (
            nrt_trace:rank:held_up or nrt_trace:rank:finding{kind="hang", standing="culprit"})

      # When it last finished an execution, on Prometheus's clock. 0 if it never has.
      - record: nrt_trace:rank:stopped_at
        expr: >-
          (timestamp(nrt_trace_rank_progress_age_seconds) - nrt_trace_rank_progress_age_seconds
            or 0 * nrt_trace_rank_executions_finished_total)
          and on (namespace, job_id, restart) nrt_trace:job:stopped

      # The rank that others wait for stopped when they did. One that was idle before, or went on, has no part
      # in it. Nor has a process whose rank is at work in another, such as a data loader.
      - record: nrt_trace:rank:awaited
        expr: >-
          nrt_trace_rank_posture{posture=~"absent|busy|dead", rank!=""}
          and on (instance, producer, neuroncore) (
            nrt_trace:rank:stopped_at
            >= on (namespace, job_id, restart) group_left ()
              (min by (namespace, job_id, restart) (
                nrt_trace:rank:stopped_at and on (instance, producer, neuroncore) nrt_trace:rank:held_up) - 5)
            <= on (namespace, job_id, restart) group_left ()
              (max by (namespace, job_id, restart) (
                nrt_trace:rank:stopped_at and on (instance, producer, neuroncore) nrt_trace:rank:held_up) + 5))
          and on (namespace, job_id, restart) (
            nrt_trace:rank:held_up and on (instance, producer, neuroncore) (
              nrt_trace_rank_wait_seconds_total > 0 or nrt_trace_rank_executions_finished_total == 0))
          unless on (namespace, job_id, restart, rank) nrt_trace_rank_posture{posture!~"absent|busy|dead"}
          unless on (namespace, job_id, restart, rank) nrt_trace:rank:held_up
          unless on (namespace, job_id, restart) nrt_trace:job:has_replicas

      # A death comes before an absence. A load or a checkpoint is an excuse until somebody times out.
      - record: nrt_trace:rank:suspect
        expr: >-
          nrt_trace:rank:awaited{posture="dead"}
          or on (namespace, job_id, restart) (
            nrt_trace:rank:awaited{posture="absent"}
            or (nrt_trace:rank:awaited{posture="busy"}
              and on (namespace, job_id, restart) nrt_trace_rank_posture{posture="timed_out"}))

      # The first of these that names anybody:
      # - a host's own verdict on a rank that does not wait;
      # - the suspects, if they are one process, or are alive and no more than half of the job;
      # - a host's verdict on a device, unless the job waits for somebody else;
      # - the last answer, once that rank's own series have expired.
      - record: nrt_trace:rank:culprit
        expr: >-
          group without (kind, standing, posture) (
            (nrt_trace:rank:finding{kind=~"hang|crash", standing="culprit"}
              unless on (instance, producer, neuroncore) nrt_trace_rank_posture{posture=~"waiting|timed_out"})
            or on (namespace, job_id, restart) (
              nrt_trace:rank:suspect and on (namespace, job_id, restart) (
                count by (namespace, job_id, restart) (
                  group by (namespace, job_id, restart, instance, producer) (nrt_trace:rank:suspect)) == 1
                or 2 * count by (namespace, job_id, restart) (nrt_trace:rank:suspect{posture!="dead"})
                  <= count by (namespace, job_id, restart) (
                    group by (namespace, job_id, restart, rank) (nrt_trace_rank_posture{rank!=""}))))
            or on (namespace, job_id, restart) (
              nrt_trace:rank:finding{kind=~"hang|crash", standing="culprit"}
              unless on (namespace, job_id, restart) nrt_trace:rank:awaited)
            or on (namespace, job_id, restart) (
              nrt_trace:rank:culprit unless on (instance, producer, neuroncore) nrt_trace_rank_posture))
          and on (namespace, job_id, restart) nrt_trace:job:stopped

      # Of several culprits it names the lowest, so that the alert stays the same one.
      - alert: NeuronJobStopped
        expr: >-
          group by (namespace, job_id, restart, rank, hostname, neuroncore, pod) (
            bottomk by (namespace, job_id, restart) (1,
              nrt_trace:rank:culprit * on (instance, producer, neuroncore) group_left () nrt_trace_rank_number
              or on (namespace, job_id, restart) nrt_trace:rank:culprit))
          or on (namespace, job_id, restart) (
            nrt_trace:job:stopped unless on (namespace, job_id, restart) (
              nrt_trace:rank:awaited{posture="busy"} unless on (namespace, job_id, restart) nrt_trace:rank:suspect))
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Job {{ $labels.job_id }} has stopped.
            {{ if $labels.neuroncore }}The culprit is {{ with $labels.rank }}rank {{ . }}, {{ end }}on core
            {{ $labels.neuroncore }} of {{ $labels.hostname }}.{{ else }}No culprit can be named among the ranks
            that are scraped.{{ end }}
          description: Run 'nrt-tracectl snapshot --brief' on each host, and give the files to 'nrt-tracectl diagnose'.

      # A straggler

      - record: nrt_trace:rank:wait_share
        expr: rate(nrt_trace_rank_wait_seconds_total[2m]) / (rate(nrt_trace_rank_step_seconds_total[2m]) > 0)

      - record: nrt_trace:rank:step_seconds
        expr: >-
          rate(nrt_trace_rank_step_seconds_total[2m]) / (rate(nrt_trace_rank_executions_finished_total[2m]) > 0)

      # Of two middle ranks the healthier is the measure, so that up to half may be slow. There is none for a job
      # whose ranks keep different paces, or run different models as the stages of a pipeline do.
      - record: nrt_trace:job:usual_wait_share
        expr: >-
          min by (namespace, job_id, restart) (
            nrt_trace:rank:wait_share{job_id!=""} >= on (namespace, job_id, restart) group_left ()
            quantile by (namespace, job_id, restart) (0.5, nrt_trace:rank:wait_share))
          and max by (namespace, job_id, restart) (nrt_trace:rank:step_seconds)
            < 1.05 * min by (namespace, job_id, restart) (nrt_trace:rank:step_seconds)
          and count by (namespace, job_id, restart) (
            group by (namespace, job_id, restart, model) (nrt_trace_rank_number{model!=""})) == 1
          unless nrt_trace:job:has_replicas

      # A host's own verdict, or a rank that waits less by 4.6% of a step, which makes the job 5% slower.
      - record: nrt_trace:rank:straggler
        expr: >-
          group without (kind, standing) (
            (nrt_trace:rank:finding{kind="straggler", standing="culprit"}
              and on (instance, producer, neuroncore) nrt_trace:rank:step_seconds)
            or nrt_trace:rank:wait_share > 0
              < on (namespace, job_id, restart) group_left () (nrt_trace:job:usual_wait_share - 0.046))
          unless on (namespace, job_id, restart) nrt_trace:job:stopped

      # One pause, such as a checkpoint, leaves the two minutes of the rates before this fires.
      - alert: NeuronStraggler
        expr: >-
          group by (namespace, job_id, restart, rank, hostname, neuroncore, pod) (
            bottomk by (namespace, job_id, restart) (1,
              nrt_trace:rank:straggler * on (instance, producer, neuroncore) group_left () nrt_trace_rank_number))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Job {{ $labels.job_id }} is held back by {{ with $labels.rank }}rank {{ . }}, on {{ end }}core
            {{ $labels.neuroncore }} of {{ $labels.hostname }}.
          description: Run 'nrt-tracectl snapshot --brief' on each host, and give the files to 'nrt-tracectl diagnose'.

  - name: nrt-trace
    rules:
      - record: nrt_trace:execution_seconds:mean5m
        expr: >-
          rate(nrt_trace_execution_duration_seconds_sum[5m])
          / (rate(nrt_trace_execution_duration_seconds_count[5m]) > 0)

      # The default cursor loses events whenever nobody fetches, which is how a flight recorder should be.
      - alert: NeuronTraceEventsLost
        expr: >-
          increase(nrt_trace_cursor_lost_total{cursor=~"@.+"}[5m]) > 0
          or increase(nrt_trace_producer_dropped_total[5m]) > 0
          or increase(nrt_trace_daemon_incidents_total{kind="events_unmetered"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Trace events are being lost; see 'nrt-tracectl status'"

      - alert: NeuronTraceFolderFailing
        expr: >-
          nrt_trace_folder_failing == 1
          or nrt_trace_folder_failing{folder="spool"}
            and on (instance) increase(nrt_trace_daemon_incidents_total{kind="spool_failures"}[5m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.folder }} folder cannot be written; see 'nrt-tracectl status'"

      # A process's series may already be above zero at its first scrape.
      - alert: NeuronNumericalErrors
        expr: >-
          increase(nrt_trace_numerical_errors_total[5m]) > 0
          or (nrt_trace_numerical_errors_total > 0 unless nrt_trace_numerical_errors_total offset 5m)
        labels:
          severity: critical
        annotations:
          summary: "Core {{ $labels.neuroncore }} of pid {{ $labels.pid }} reports numerical errors"
