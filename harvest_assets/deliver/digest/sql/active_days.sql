-- Every time zone is a whole number of quarter hours from UTC, so each quarter lies in one local day.
SELECT epoch_ms(ts) // 900_000 * 900 AS quarter, count(*) AS turns, bit_xor(hash(turn_id)) AS turns_hash
FROM turns
WHERE ts >= $start AND ts < $end
GROUP BY quarter
