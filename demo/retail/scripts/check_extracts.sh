#!/bin/sh
set -eu

for extract in stores products sales stock footfall; do
  if [ ! -s "${extracts:?}/$extract.csv" ]; then
    echo "$extract.csv has not arrived for ${business_date:?}" >&2
    exit 1
  fi
  echo "$extract.csv is here"
done

echo "lines_sent=$(($(wc -l < "$extracts/sales.csv") - 1))" >> "$BACKROOM_OUTPUT"
