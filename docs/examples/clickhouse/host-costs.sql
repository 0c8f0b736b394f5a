-- SPDX-License-Identifier: Apache-2.0
-- What each host cost
WITH attempts AS (
    SELECT extract(_path, 'host=([^/]*)') AS host, job_id, restart, max(ready_ns) AS ready, max(ended_ns) AS ended
    FROM file('host=*/date=*/processes-v1-*.jsonl.zst', JSONEachRow, 'job_id String, restart Int32, ready_ns Int64, ended_ns Int64')
    GROUP BY ALL
), ends AS (
    SELECT *, greatest(ended, any(ready) OVER (PARTITION BY host, job_id ORDER BY restart
        ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)) AS resumed FROM attempts
), verdicts AS (
    SELECT extract(_path, 'host=([^/]*)') AS host, job_id, restart, kind = 'straggler' AS slow, argMax(since_ns, noticed_ns) AS since,
           max(duration_ns) AS known, argMax(side = 'device' OR cause = 'hardware', noticed_ns) AS hardware
    FROM file('host=*/date=*/{incidents,processes}-v1-*.jsonl.zst', JSONEachRow, 'job_id String, restart Int32, kind String, side String,
        cause String, culprit_cores Array(Array(Int64)), since_ns Int64, noticed_ns Int64, duration_ns Int64')
    WHERE kind IN ('straggler', 'hang', 'crash', 'pause') GROUP BY ALL HAVING argMax(length(culprit_cores), noticed_ns) > 0
)
SELECT host, uniqExact(job_id) AS jobs, countIf(since > 0) AS findings,
       sumIf(if(slow, known, greatest(known, resumed - since)) AS lost, since > 0) / 1e9 AS lost_s, sumIf(lost, hardware) / 1e9 AS hardware_s
FROM ends LEFT JOIN verdicts USING (host, job_id, restart) GROUP BY host ORDER BY lost_s DESC, host
SETTINGS use_hive_partitioning = 0
