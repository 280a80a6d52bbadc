//! TLS, passwords and PgBouncer. `scripts/lib/postgres.sh` makes the roles and certificates.

use std::thread;
use std::time::Duration;

use kandev_host::deadpool_postgres::tokio_postgres::{Config, NoTls};
use kandev_host::deadpool_postgres::{Manager, Pool};
use kandev_host::{AnyStore, PostgresStore};
use kandev_session::TaskStore;
use kandev_testkit::conformance::{check_store, check_task_store};

use crate::postgres::{Postgres, setting};
use crate::tasks::Tasks;
use crate::{Fixture, KANDEV_TABLES, block_on, rerun};

fn port() -> u16 {
    setting("KANDEV_TEST_POSTGRES_URL").parse::<Config>().unwrap().get_ports()[0]
}

fn try_address(text: &str) -> Result<(), String> {
    let read =
        async { AnyStore::open_read_only(&text.parse().unwrap()).await?.history("task").await };
    block_on(read).map(drop).map_err(|error| error.to_string())
}

/// Each case is settings, and a part of their error or nothing. `@` stands for the certificates' folder.
fn expect(cases: &[(&str, &str)]) {
    let folder = setting("KANDEV_TEST_POSTGRES_CERTIFICATES");
    for (settings, expected) in cases {
        let settings = settings.replace("=@", &format!("={folder}/"));
        let text =
            format!("hostaddr=127.0.0.1 port={} dbname=postgres user=only_tls {settings}", port());
        match try_address(&text) {
            Ok(()) => assert_eq!(*expected, "", "{settings}"),
            Err(error) => {
                assert!(!expected.is_empty() && error.contains(expected), "{settings}: {error}")
            }
        }
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn each_sslmode_means_what_it_does_to_libpq() {
    expect(&[
        ("", ""),
        ("sslmode=disable", "no encryption"),
        ("sslmode=disable user=only_plain", ""),
        ("sslmode=allow", ""),
        ("sslmode=allow user=only_plain", ""),
        ("sslmode=prefer user=only_plain", ""),
        ("sslmode=require", ""),
        ("sslmode=require user=only_plain", "SSL encryption"),
        ("sslmode=require sslrootcert=@self-signed.crt", "UnknownIssuer"),
        ("sslmode=verify-ca sslrootcert=@ca.crt", ""),
        ("sslmode=verify-ca sslrootcert=@self-signed.crt", "UnknownIssuer"),
        ("sslmode=verify-ca sslrootcert=@absent.crt", "cannot read `sslrootcert`"),
        ("sslmode=verify-full sslrootcert=@ca.crt host=localhost", ""),
        ("sslmode=verify-full sslrootcert=@ca.crt", "not valid for name"),
        ("sslmode=verify-full sslrootcert=@ca.crt host=server", "not valid for name"),
        ("sslrootcert=system host=localhost", "UnknownIssuer"),
        ("sslmode=require user=by_certificate", "certificate"),
        ("user=by_certificate sslcert=@client.crt sslkey=@client.key", ""),
    ]);
    let pooler = setting("KANDEV_TEST_PGBOUNCER_URL");
    assert!(
        try_address(&format!("{pooler}?sslmode=require")).unwrap_err().contains("not support TLS")
    );
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_self_signed_certificate_can_be_its_own_root() {
    let serve = |name: &str| {
        let admin = Postgres::empty();
        admin.execute(&format!("ALTER SYSTEM SET ssl_cert_file = '../{name}.crt'"));
        admin.execute(&format!("ALTER SYSTEM SET ssl_key_file = '../{name}.key'"));
        admin.execute("SELECT pg_reload_conf()");
        let stale =
            format!("pg_settings WHERE name = 'ssl_key_file' AND setting <> '../{name}.key'");
        while admin.count(&stale) > 0 {
            thread::sleep(Duration::from_millis(2));
        }
    };
    serve("self-signed");
    let verdict = std::panic::catch_unwind(|| {
        expect(&[
            ("sslmode=require", ""),
            ("sslmode=verify-full sslrootcert=@self-signed.crt host=localhost", ""),
            ("sslmode=verify-full sslrootcert=@self-signed.crt", "not valid for name"),
            ("sslmode=verify-ca sslrootcert=@ca.crt", "invalid peer certificate"),
        ]);
    });
    serve("server");
    verdict.unwrap();
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_password_comes_from_the_string_or_else_the_environment() {
    if std::env::var_os("KANDEV_TEST_ENVIRONMENT").is_some() {
        assert_eq!(try_address("postgres://127.0.0.1"), Ok(()));
        return expect(&[("user=by_password password=wrong", "authentication failed")]);
    }
    expect(&[
        (r"user = by_password password = 'it\'s a/p@ss?' channel_binding=require", ""),
        ("user=by_password", "password missing"),
    ]);
    let url = format!("postgres://by_password:it's%20a%2Fp%40ss%3F@127.0.0.1:{}/postgres", port());
    assert_eq!(try_address(&url), Ok(()));

    let mut command = rerun(std::env::current_exe().unwrap());
    command.envs([("KANDEV_TEST_ENVIRONMENT", "1"), ("PGPORT", &port().to_string())]);
    command.envs([
        ("PGUSER", "by_password"),
        ("PGPASSWORD", "it's a/p@ss?"),
        ("PGDATABASE", "postgres"),
    ]);
    assert!(command.status().unwrap().success());
}

/// PgBouncer refuses the `options` that would choose a schema, so this is a whole database.
#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_variable_that_is_not_honoured_is_refused() {
    if let Ok(name) = std::env::var("KANDEV_TEST_VARIABLE") {
        return expect(&[("", &name)]);
    }
    for (name, value) in [
        ("PGREQUIRESSL", "1"),
        ("PGSSLCRL", "revoked.crl"),
        ("PGSERVICE", "other"),
        ("PGGSSENCMODE", "require"),
    ] {
        assert!(
            rerun(std::env::current_exe().unwrap())
                .envs([("KANDEV_TEST_VARIABLE", name), (name, value)])
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_hung_host_gives_way_to_the_next() {
    let hung = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = format!("{},{}", hung.local_addr().unwrap().port(), port());
    assert_eq!(
        try_address(&format!(
            "host=127.0.0.1,127.0.0.1 port={ports} user=kandev dbname=postgres connect_timeout=2"
        )),
        Ok(())
    );
}

fn behind_pgbouncer() -> Postgres {
    let name = format!("test_{}", fastrand::u64(..));
    Postgres::empty().execute(&format!("CREATE DATABASE {name}"));
    let url = |variable| format!("{}/{name}", setting(variable).strip_suffix("/postgres").unwrap());
    Postgres {
        url: url("KANDEV_TEST_PGBOUNCER_URL"),
        ..Postgres::at(&url("KANDEV_TEST_POSTGRES_URL"))
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn the_store_conforms_behind_pgbouncer_and_leaves_nothing_on_its_connections() {
    let plain = behind_pgbouncer();
    plain.any();
    check_store(&plain).unwrap();
    let database = &behind_pgbouncer();
    database.execute(KANDEV_TABLES);
    check_task_store(&Tasks { database, has_history: true, has_tasks_table: true }).unwrap();
    let reader = block_on(PostgresStore::connect_read_only(&database.url)).unwrap();
    assert_eq!(block_on(reader.load("new")).unwrap().len(), 3);

    // The pooler takes its three connections in turn.
    let next_client = Postgres::at(&database.url);
    let leftovers = "SELECT FROM pg_prepared_statements UNION ALL SELECT FROM pg_locks WHERE locktype = 'advisory'
        UNION ALL SELECT FROM pg_settings WHERE name IN ('lock_timeout', 'default_transaction_read_only') AND setting <> boot_val";
    for _ in 0..6 {
        assert_eq!(block_on(next_client.client.query_typed(leftovers, &[])).unwrap().len(), 0);
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_hosts_pool_keeps_statements_only_if_it_is_direct() {
    for (fixture, is_direct) in [(Postgres::empty(), true), (behind_pgbouncer(), false)] {
        let mut config: Config = fixture.url.parse().unwrap();
        config.application_name("host");
        let pool = Pool::builder(Manager::new(config, NoTls)).max_size(1).build().unwrap();
        let store = block_on(PostgresStore::from_pool(pool.clone())).unwrap();
        block_on(store.create_session("task", "session", "codex-acp")).unwrap();
        assert_eq!(block_on(store.load("task")).unwrap().len(), 1);
        assert_eq!(block_on(pool.get()).unwrap().statement_cache.size() > 0, is_direct);
    }
}
