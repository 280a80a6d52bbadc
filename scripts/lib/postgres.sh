# shellcheck shell=bash
# Starts a PostgreSQL of our own on loopback, which stops when the script ends. Source it after tools.sh.

postgres_bin() {
  local initdb
  for initdb in "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb; do
    [ -x "$initdb" ] && dirname "$initdb" && return
  done
  return 1
}

bin=$(postgres_bin) || { apt_install postgresql && bin=$(postgres_bin); } || bin=$(conda_bin postgresql postgresql)
folder=$(mktemp -d)
# PostgreSQL refuses to run as root.
as_owner=(env)
if [ "$(id -u)" = 0 ]; then
  as_owner=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  chown 65534 "$folder"
fi

control="$folder/control"
{
  echo '#!/usr/bin/env bash'
  printf 'cd %q && exec ' "$folder"
  printf '%q ' "${as_owner[@]}" "$bin/pg_ctl" --silent --wait --pgdata=data --log=log
  echo '"$@"'
} >"$control"
chmod +x "$control"
trap '"$control" stop --mode=immediate || true; rm -rf "$folder"' EXIT

"$control" initdb -o '--auth=trust --username=kandev --encoding=UTF8 --locale=C --no-sync'
printf "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n" >>"$folder/data/postgresql.conf"
for attempt in 1 2 3 4 5; do
  port=$((20000 + RANDOM % 10000))
  echo "port = $port" >>"$folder/data/postgresql.conf"
  "$control" start && break
  [ "$attempt" -lt 5 ] || fail "PostgreSQL does not start: $(tail -n 3 "$folder/log")"
done

export KANDEV_TEST_POSTGRES_URL="postgres://kandev@127.0.0.1:$port/postgres"
export KANDEV_TEST_POSTGRES_CONTROL="$control"
