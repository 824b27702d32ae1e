#!/bin/bash
# Runs `run_tests` and prints its output. If it falls silent, the mark and `look_at_hang` follow while it still hangs.
declare folder mark silence_seconds

# It will hold the job user's environment.
(umask 077 && : >"$folder/output")
run_tests >"$folder/output" 2>&1 &
tests=$!
for ((quiet = 0, all = 0; quiet < 2 * silence_seconds && all < 8 * silence_seconds; quiet++, all++)); do
  : >"$folder/seen"
  sleep 0.5
  kill -0 $tests 2>/dev/null || break
  [[ ! $folder/output -nt $folder/seen ]] || quiet=-1
done
head -c 1M "$folder/output"
if kill -0 $tests 2>/dev/null; then
  printf '\n%s hung\n' "$mark"
  look_at_hang 2>/dev/null
fi
