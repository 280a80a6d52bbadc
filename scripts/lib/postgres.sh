# shellcheck shell=bash
# Starts a PostgreSQL of our own on loopback, which stops when the script ends. Source it after tools.sh.

postgres_bin() {
  local initdb
  for initdb in "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb; do
    [ -x "$initdb" ] && dirname "$(realpath "$initdb")" && return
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
pooler=
trap '[ -z "$pooler" ] || kill "$pooler" || true; "$control" stop --mode=immediate || true; rm -rf "$folder"' EXIT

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

# certificate NAME SUBJECT [OPTION…]: makes NAME.crt and NAME.key.
certificate() {
  openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
    -keyout "$folder/$1.key" -out "$folder/$1.crt" -subj "/CN=$2" "${@:3}" 2>"$folder/openssl.log" ||
    fail "cannot make a certificate: $(cat "$folder/openssl.log")"
}

# Turns TLS on, and adds a role for each way to log in. Other roles still need neither.
secure_postgres() {
  local signed=(-CA "$folder/ca.crt" -CAkey "$folder/ca.key")
  need openssl
  certificate ca 'Test CA' -addext basicConstraints=critical,CA:TRUE
  certificate self-signed localhost -addext basicConstraints=critical,CA:TRUE
  certificate server server "${signed[@]}" -addext subjectAltName=DNS:localhost
  certificate client by_certificate "${signed[@]}" -addext extendedKeyUsage=clientAuth
  chown --reference="$folder" "$folder"/*.key
  cat >>"$folder/data/postgresql.conf" <<END
ssl = on
ssl_ca_file = '../ca.crt'
ssl_cert_file = '../server.crt'
ssl_key_file = '../server.key'
END
  cat >"$folder/data/pg_hba.conf" <<END
hostssl   all only_tls       127.0.0.1/32 trust
hostnossl all only_plain     127.0.0.1/32 trust
hostssl   all by_certificate 127.0.0.1/32 cert
host      all by_password    127.0.0.1/32 scram-sha-256
host      all kandev         127.0.0.1/32 trust
END
  "$control" restart
  "$bin/psql" --quiet --no-psqlrc "$KANDEV_TEST_POSTGRES_URL" --command "
    CREATE USER only_tls SUPERUSER; CREATE USER only_plain SUPERUSER; CREATE USER by_certificate SUPERUSER;
    CREATE USER by_password SUPERUSER PASSWORD 'it''s a/p@ss?'"
  export KANDEV_TEST_POSTGRES_CERTIFICATES="$folder"
}

# Puts PgBouncer in transaction mode in front of every database.
start_pgbouncer() {
  local listen_port
  PATH="$PATH:/usr/sbin"
  need pgbouncer
  echo '"kandev" ""' >"$folder/users"
  for _ in 1 2 3 4 5; do
    listen_port=$((10000 + RANDOM % 10000))
    cat >"$folder/pgbouncer.ini" <<END
[databases]
* = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $listen_port
unix_socket_dir =
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
END
    : >"$folder/pgbouncer.log"
    "${as_owner[@]}" pgbouncer "$folder/pgbouncer.ini" >>"$folder/pgbouncer.log" 2>&1 &
    pooler=$!
    while kill -0 "$pooler" 2>/dev/null; do
      if grep -q 'process up' "$folder/pgbouncer.log"; then
        export KANDEV_TEST_PGBOUNCER_URL="postgres://kandev@127.0.0.1:$listen_port/postgres"
        return
      fi
      sleep 0.1
    done
    pooler=
  done
  fail "PgBouncer does not start: $(tail -n 3 "$folder/pgbouncer.log")"
}
