#!/usr/bin/env bash
# What the tests of the status page and the dashboards need: Chromium, and Grafana's schema with a compiler for it.
# It says what it will install. Where it cannot, those tests skip.
set -euo pipefail
cd "$(dirname "$0")/grafana"

missing=()
for program in chromium npm; do command -v "$program" >/dev/null || missing+=("$program"); done
if [ ${#missing[@]} != 0 ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "The tests will install with apt-get: ${missing[*]} fonts-liberation"
  apt-get -qq update
  for package in "${missing[@]}" fonts-liberation; do
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$package" ||
      echo "Could not install $package. The tests that need it will skip." >&2
  done
fi

if command -v npm >/dev/null && ! [ node_modules/.package-lock.json -nt package-lock.json ]; then
  echo "The tests will install with npm, into tests/grafana/node_modules: @grafana/schema typescript"
  npm ci --silent
fi
