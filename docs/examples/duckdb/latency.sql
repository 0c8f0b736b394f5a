-- SPDX-License-Identifier: Apache-2.0
-- Each model's latency by day
WITH pairs AS (
    SELECT date, model, string_split(unnest(string_split(buckets, ' ')), '*')::BIGINT[] AS pair
    FROM read_csv('host=*/date=*/rollups-v1-*.csv.zst', hive_partitioning = true, types = {'job_id': 'VARCHAR'})
), shares AS (
    SELECT date, model, pow(2, (pair[1] + 0.5) / 16) / 1e6 AS ms,
           sum(pair[2]) OVER (PARTITION BY date, model ORDER BY pair[1]) / sum(pair[2]) OVER (PARTITION BY date, model) AS share
    FROM pairs
)
SELECT date, model, min(ms) FILTER (share >= 0.5) AS p50_ms, min(ms) FILTER (share >= 0.99) AS p99_ms
FROM shares GROUP BY ALL ORDER BY date, model
