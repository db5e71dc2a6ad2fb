#!/usr/bin/env bash
# Run as root, with `backroom` on the path, when a release has a new stored format: writes VERSION.tar.gz beside this
# script. It holds a small installation whose keys guard nothing else. Earlier files are never changed.
set -euo pipefail
if [[ ${1:-} != inside ]]; then
  exec unshare --uts --mount "$(readlink -f "$0")" inside
fi
stored="$(dirname "$0")/$(backroom --version | cut -d ' ' -f 2).tar.gz"
hostname etl
mount -t tmpfs tmpfs /srv
mkdir -p /srv/shop/{environments,jobs,batches,marts,policies}
cd /srv/shop

printf '%s\n' 'name = "shop"' 'environments = ["dev", "test"]' >backroom.toml
echo 'connections.warehouse = "sqlite:warehouse.db"' >environments/dev.toml
echo 'connections.warehouse = "sqlite:test.db"' >environments/test.toml
printf '%s\n' id,item,sold_on,amount 1,pen,2001-01-05,1.50 2,ink,2001-06-30,2.25 3,pen,2999-01-01,7.00 >sales.csv
source='load.from.rows = { file = "sales.csv", columns = ["id int", "item", "sold_on date", "amount decimal(8,2)"] }'
printf '%s\n' "$source" 'load.query = "select distinct item from rows"' \
  'load.into = { table = "items", mode = "dimension", key = "item" }' >jobs/items.toml
printf '%s\n' "$source" \
  'load.into = { table = "sales", mode = "fact", key = "id", lookups = [{ dimension = "items", on = "item" }] }' >jobs/sales.toml
cat >jobs/tell.toml <<'END'
shell = { command = 'test "$(echo "$word" | cksum)" = "$(echo ses""ame | cksum)"', secrets = "word" }
END
printf '%s\n' 'schedule.cron = "0 2 * * *"' 'steps = [{ run = "items" }, { run = "sales" }, { run = "tell" }]' >batches/nightly.toml
printf '%s\n' 'tables = ["items", "sales"]' 'batch = "nightly"' 'promised_by = "07:00"' >marts/shop.toml
printf '%s\n' 'tables = "sales"' 'date_column = "sold_on"' 'keep = "3 years"' 'archive.to = "vault"' >policies/old.toml
printf '%s\n' .backroom '*.db*' vault >.gitignore
git init --quiet --template=
git add --all
git -c user.name=developer -c user.email=developer@example.com commit --quiet --message 'Start the shop'

echo sesame | backroom secret set word
backroom run nightly --date 2024-05-29
backroom key rotate
backroom release create 1.0.0
backroom release promote 1.0.0 --env test --yes
backroom user create auditor --role auditor >/dev/null
backroom hold create lawsuit --table sales --where 'id = 1' --reason 'A lawsuit'
backroom purge old --yes
backroom audit checkpoint >checkpoint.json
echo 'correct horse battery' | backroom backup create backup.zip
tar --create --gzip --numeric-owner --file "$stored" .
