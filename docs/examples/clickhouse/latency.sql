-- SPDX-License-Identifier: Apache-2.0
-- Each model's latency by day
SELECT toDate(toDateTime(start_s, 'UTC')) AS date, model,
       pow(2, (quantileExactWeighted(0.5)(toUInt32(pair[1]), toUInt64(pair[2])) + 0.5) / 16) / 1e6 AS p50_ms,
       pow(2, (quantileExactWeighted(0.99)(toUInt32(pair[1]), toUInt64(pair[2])) + 0.5) / 16) / 1e6 AS p99_ms
FROM file('host=*/date=*/rollups-v1-*.csv.zst', CSVWithNames)
ARRAY JOIN arrayMap(each -> splitByChar('*', each), splitByChar(' ', assumeNotNull(buckets))) AS pair
GROUP BY date, model ORDER BY date, model
SETTINGS schema_inference_hints = 'job_id String', use_hive_partitioning = 0
