-- SPDX-License-Identifier: Apache-2.0
-- What each host cost
WITH attempts AS (
    SELECT host, job_id, restart, max(ready_ns) AS ready, max(ended_ns) AS ended
    FROM read_json('host=*/date=*/processes-v1-*.jsonl.zst', hive_partitioning = true,
        columns = {job_id: 'TEXT', restart: 'INT', ready_ns: 'INT8', ended_ns: 'INT8'}) GROUP BY ALL
), ends AS (
    SELECT *, greatest(ended, lead(ready) OVER (PARTITION BY host, job_id ORDER BY restart)) AS resumed FROM attempts
), verdicts AS (
    SELECT host, job_id, restart, kind = 'straggler' AS slow, arg_max(since_ns, noticed_ns) AS since, max(duration_ns) AS known,
           arg_max(side IS NOT DISTINCT FROM 'device' OR cause IS NOT DISTINCT FROM 'hardware', noticed_ns) AS hardware
    FROM read_json('host=*/date=*/[ip]*-v1-*.jsonl.zst', hive_partitioning = true, columns = {job_id: 'TEXT', restart: 'INT',
        kind: 'TEXT', side: 'TEXT', cause: 'TEXT', culprit_cores: 'INT8[][]', since_ns: 'INT8', noticed_ns: 'INT8', duration_ns: 'INT8'})
    WHERE kind IN ('straggler', 'hang', 'crash', 'pause') GROUP BY ALL HAVING arg_max(len(culprit_cores), noticed_ns) > 0
)
SELECT host, count(DISTINCT job_id) AS jobs, count(since) AS findings,
       coalesce(sum(if(slow, known, greatest(known, resumed - since))), 0) / 1e9 AS lost_s,
       coalesce(sum(if(slow, known, greatest(known, resumed - since))) FILTER (hardware), 0) / 1e9 AS hardware_s
FROM ends LEFT JOIN verdicts USING (host, job_id, restart) GROUP BY host ORDER BY lost_s DESC, host
