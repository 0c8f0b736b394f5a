# SPDX-License-Identifier: Apache-2.0
# Each daemon judges the ranks on its own host. These rules put the hosts of a job together by the judge's own
# tests, so that one alert fires for a job. A job is a namespace, a uid, a job_id and a restart count.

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
          group by (namespace, uid, job_id, restart) (
            count by (namespace, uid, job_id, restart, rank) (
              group by (namespace, uid, job_id, restart, rank, instance, producer) (
                nrt_trace_rank_executions_begun_total > 0)) > 1)

      # A hang or a crash

      # A cancelled job has a crash too, but nobody in it was kept waiting and nobody is to blame.
      - record: nrt_trace:rank:held_up
        expr: >-
          group without (kind, standing, cause) (
            nrt_trace:rank:finding{kind="hang", standing="waiting"}
            or (nrt_trace:rank:finding{kind=~"crash|out_of_memory", standing="waiting"}
              and on (instance, producer, neuroncore) nrt_trace_rank_posture{posture=~"waiting|timed_out"})
            or (nrt_trace:rank:finding{kind=~"crash|out_of_memory", standing="waiting"}
              and on (namespace, uid, job_id, restart)
                nrt_trace:rank:finding{kind=~"crash|out_of_memory", standing="culprit"}))

      - record: nrt_trace:job:stopped
        expr: >-
          group by (namespace, uid, job_id, restart) (
            nrt_trace:rank:held_up or nrt_trace:rank:finding{kind="hang", standing="culprit"})

      # When it last finished an execution, on Prometheus's clock. 0 if it never has.
      - record: nrt_trace:rank:stopped_at
        expr: >-
          (timestamp(nrt_trace_rank_progress_age_seconds) - nrt_trace_rank_progress_age_seconds
            or 0 * nrt_trace_rank_executions_finished_total)
          and on (namespace, uid, job_id, restart) nrt_trace:job:stopped

      # The rank that others wait for stopped when they did. One that was idle before, or went on, has no part
      # in it. Nor has a process whose rank is at work in another, such as a data loader.
      - record: nrt_trace:rank:awaited
        expr: >-
          nrt_trace_rank_posture{posture=~"absent|busy|dead", rank!=""}
          and on (instance, producer, neuroncore) (
            nrt_trace:rank:stopped_at
            >= on (namespace, uid, job_id, restart) group_left ()
              (min by (namespace, uid, job_id, restart) (
                nrt_trace:rank:stopped_at and on (instance, producer, neuroncore) nrt_trace:rank:held_up) - 5)
            <= on (namespace, uid, job_id, restart) group_left ()
              (max by (namespace, uid, job_id, restart) (
                nrt_trace:rank:stopped_at and on (instance, producer, neuroncore) nrt_trace:rank:held_up) + 5))
          and on (namespace, uid, job_id, restart) (
            nrt_trace:rank:held_up and on (instance, producer, neuroncore) (
              nrt_trace_rank_wait_seconds_total > 0 or nrt_trace_rank_executions_finished_total == 0))
          unless on (namespace, uid, job_id, restart, rank) nrt_trace_rank_posture{posture!~"absent|busy|dead"}
          unless on (namespace, uid, job_id, restart, rank) nrt_trace:rank:held_up
          unless on (namespace, uid, job_id, restart) nrt_trace:job:has_replicas

      # A load, a compilation or a checkpoint is an excuse until somebody times out.
      - record: nrt_trace:job:paused
        expr: >-
          group by (namespace, uid, job_id, restart) (nrt_trace:rank:awaited{posture="busy"})
          unless on (namespace, uid, job_id, restart) nrt_trace_rank_posture{posture="timed_out"}
          unless on (namespace, uid, job_id, restart) nrt_trace:rank:awaited{posture="dead"}

      # The first of these that has anybody: it failed by itself; it died; its own host misses it; other hosts do.
      - record: nrt_trace:rank:suspect
        expr: >-
          group without (kind, standing, posture) (
            nrt_trace:rank:finding{kind="out_of_memory", standing="culprit"}
            or on (namespace, uid, job_id, restart)
              nrt_trace:rank:finding{kind="crash", standing="culprit", cause=~"hardware|signal|oom_kill"}
            or on (namespace, uid, job_id, restart) (
              nrt_trace:rank:finding{kind="crash", standing="culprit"}
              or on (instance, producer, neuroncore) nrt_trace:rank:awaited{posture="dead"})
            or on (namespace, uid, job_id, restart) (
              nrt_trace:rank:finding{kind="hang", standing="culprit"}
              unless on (instance, producer, neuroncore) nrt_trace_rank_posture{posture=~"waiting|timed_out"})
            or on (namespace, uid, job_id, restart) label_replace(
              nrt_trace:rank:awaited, "cause", "absent", "cause", "compile|checkpoint|load|declared"))
          unless on (namespace, uid, job_id, restart) nrt_trace:job:paused

      - record: nrt_trace:job:suspect_processes
        expr: >-
          count by (namespace, uid, job_id, restart) (
            group by (namespace, uid, job_id, restart, instance, producer) (nrt_trace:rank:suspect))

      # Only `diagnose` can weigh the suspects of several hosts, or tell several absent ranks from those that wait
      # where nothing is traced. So the first of these that names anybody:
      # - the suspects, if they are one process, or one host has named them all; but not if most ranks are absent;
      # - a host's verdict on a rank that waits, unless the job waits for somebody else;
      # - the last answer, once that rank's own series have expired.
      - record: nrt_trace:rank:culprit
        expr: >-
          group without (kind, standing) (
            (nrt_trace:rank:suspect
              and on (namespace, uid, job_id, restart) (
                nrt_trace:job:suspect_processes == 1
                or count by (namespace, uid, job_id, restart) (
                  group by (namespace, uid, job_id, restart, instance) (nrt_trace:rank:suspect)) == 1
                and on (namespace, uid, job_id, restart) nrt_trace:rank:finding{kind!="straggler", standing="culprit"})
              unless on (namespace, uid, job_id, restart) (
                count by (namespace, uid, job_id, restart) (
                  group by (namespace, uid, job_id, restart, instance, producer) (
                    nrt_trace:rank:awaited{posture="absent", cause!="exited"})) > 1
                and 2 * count by (namespace, uid, job_id, restart) (nrt_trace:rank:awaited)
                  > count by (namespace, uid, job_id, restart) (
                    group by (namespace, uid, job_id, restart, rank) (nrt_trace_rank_posture{rank!=""}))
                unless on (namespace, uid, job_id, restart)
                  nrt_trace:rank:suspect{cause=~"hardware|signal|oom_kill|exit_status"}))
            or on (namespace, uid, job_id, restart) (
              nrt_trace:rank:finding{kind="hang", standing="culprit"}
              unless on (namespace, uid, job_id, restart) (nrt_trace:rank:awaited or nrt_trace:rank:suspect))
            or on (namespace, uid, job_id, restart) (
              nrt_trace:rank:culprit unless on (instance, producer, neuroncore) nrt_trace_rank_posture))
          and on (namespace, uid, job_id, restart) nrt_trace:job:stopped

      # Of several culprits it names the lowest, so that the alert stays the same one.
      - alert: NeuronJobStopped
        expr: >-
          group by (namespace, uid, job_id, restart, rank, hostname, neuroncore, pod, cause) (
            bottomk by (namespace, uid, job_id, restart) (1,
              nrt_trace:rank:culprit * on (instance, producer, neuroncore) group_left () nrt_trace_rank_number
              or on (namespace, uid, job_id, restart) nrt_trace:rank:culprit))
          or on (namespace, uid, job_id, restart) (nrt_trace:job:stopped unless nrt_trace:job:paused)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Job {{ $labels.job_id }} has stopped.
            {{ if $labels.neuroncore }}The culprit is {{ with $labels.rank }}rank {{ . }}, {{ end }}on core
            {{ $labels.neuroncore }} of {{ $labels.hostname }}{{ with $labels.cause }} ({{ . }}){{ end }}.{{ else }}No
            culprit can be named among the ranks that are scraped.{{ end }}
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
          min by (namespace, uid, job_id, restart) (
            nrt_trace:rank:wait_share{job_id!=""} >= on (namespace, uid, job_id, restart) group_left ()
            quantile by (namespace, uid, job_id, restart) (0.5, nrt_trace:rank:wait_share))
          and max by (namespace, uid, job_id, restart) (nrt_trace:rank:step_seconds)
            < 1.05 * min by (namespace, uid, job_id, restart) (nrt_trace:rank:step_seconds)
          and count by (namespace, uid, job_id, restart) (
            group by (namespace, uid, job_id, restart, model) (nrt_trace_rank_number{model!=""})) == 1
          unless nrt_trace:job:has_replicas

      # It waits less by 4.6% of a step, which makes the job 5% slower.
      - record: nrt_trace:rank:waits_less
        expr: >-
          nrt_trace:rank:wait_share > 0
            < on (namespace, uid, job_id, restart) group_left () (nrt_trace:job:usual_wait_share - 0.046)

      # A host's own verdict. Where a host has no peer to compare a process with, that process, if it alone waits less.
      - record: nrt_trace:rank:straggler
        expr: >-
          group without (kind, standing) (
            (nrt_trace:rank:finding{kind="straggler", standing="culprit"}
              and on (instance, producer, neuroncore) nrt_trace:rank:step_seconds)
            or on (instance, producer, neuroncore) (
              nrt_trace:rank:waits_less
              and on (namespace, uid, job_id, restart) count by (namespace, uid, job_id, restart) (
                group by (namespace, uid, job_id, restart, instance, producer) (nrt_trace:rank:waits_less)) == 1
              and on (namespace, uid, job_id, restart, instance) count by (namespace, uid, job_id, restart, instance) (
                group by (namespace, uid, job_id, restart, instance, producer) (nrt_trace:rank:wait_share)) == 1))
          unless on (namespace, uid, job_id, restart) nrt_trace:job:stopped

      # A whole host that is slow has no verdict of its own, and may be a longer stage, so it is not named.
      - record: nrt_trace:job:has_slow_host
        expr: >-
          count by (namespace, uid, job_id, restart) (
            group by (namespace, uid, job_id, restart, instance) (nrt_trace:rank:waits_less)) == 1
          and on (namespace, uid, job_id, restart) (
            count by (namespace, uid, job_id, restart, instance) (nrt_trace:rank:waits_less)
            == count by (namespace, uid, job_id, restart, instance) (nrt_trace:rank:wait_share))
          unless nrt_trace:job:stopped

      # One pause, such as a checkpoint, leaves the two minutes of the rates before this fires.
      - alert: NeuronStraggler
        expr: >-
          group by (namespace, uid, job_id, restart, rank, hostname, neuroncore, pod, cause) (
            bottomk by (namespace, uid, job_id, restart) (1,
              nrt_trace:rank:straggler * on (instance, producer, neuroncore) group_left () nrt_trace_rank_number))
          or on (namespace, uid, job_id, restart) nrt_trace:job:has_slow_host
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Job {{ $labels.job_id }} is held back by {{ if $labels.neuroncore }}{{ with $labels.rank }}rank {{ . }}, on
            {{ end }}core {{ $labels.neuroncore }} of {{ $labels.hostname }}{{ with $labels.cause }} ({{ . }}){{ end
            }}{{ else }}the ranks of one host{{ end }}.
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
