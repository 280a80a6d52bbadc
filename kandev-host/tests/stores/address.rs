//! What a person may type. Nothing here connects.

use kandev_host::{Address, AddressError};

#[test]
fn a_connection_string_is_shown_without_its_password() {
    let cases = [
        ("host = h password = hunter2", "host=h"),
        ("\tpassword='hunter2 \\' host=x'\nuser=me", "user=me"),
        (r"sslmode=verify-ca port=1 password=a\ hunter2 dbname='my db'", "port=1 dbname=my db"),
        ("password=a://hunter2 gssencmode=disable keepalives_count=2 host=h", "host=h"),
        ("postgres://me:hunter2@h:1/d?sslmode=allow", "host=h port=1 dbname=d user=me"),
        ("postgresql://me:a@hunter2@h", "host=h user=me"),
        ("postgres://me:a/b?hunter2@h/d", "host=h dbname=d user=me"),
        ("postgres://h/d?user=me@corp&password=hunter2", "host=h dbname=d user=me@corp"),
        ("postgres://[::1]:1,b/d", "host=::1,b port=1, dbname=d"),
        ("postgres://%2Frun%2Fdb?ssl=true", "host=/run/db"),
    ];
    for (text, shown) in cases {
        let address: Address = text.parse().unwrap();
        assert_eq!(address.to_string(), format!("PostgreSQL ({shown})"));
        assert!(!format!("{address:?}").contains("hunter2"), "{text}");
    }
}

#[test]
fn a_slip_is_explained_without_the_password() {
    let cases = [
        ("hots=h password=hunter2", "`hots` is not a keyword"),
        ("password=a hunter2=b", "unknown keyword"),
        ("password=a hunter2 host=h", "'quotes'"),
        ("password='hunter2", "not closed"),
        ("user= password=hunter2", "`user` runs into the password"),
        ("host=h;Password=hunter2", "`host` runs into the password"),
        ("Server=h;Password=hunter2", "`Server` is not a keyword"),
        ("postgres://me:hunter2", "`port`"),
        ("postgres://me:hunter2@[::1", "IPv6"),
        ("postgres://me:hunter2@h?sslmode=yes", "`sslmode` must be"),
        ("sslrootcert=system sslmode=require", "verify-full"),
        ("sslcrl=revoked.pem password=hunter2", "`sslcrl` is not supported"),
        ("mysql://me:hunter2@h/d", "expected an SQLite file"),
        ("jdbc:postgresql://h/d?password=hunter2", "expected an SQLite file"),
        ("postgres:/me:hunter2@h/d", "expected an SQLite file"),
        ("me:hunter2@h/d", "expected an SQLite file"),
        ("me:a/hunter2@h/d", "expected an SQLite file"),
        ("Postgres//me:hunter2@h/d", "expected an SQLite file"),
        ("h:1/d?token=hunter2", "expected an SQLite file"),
        ("file://me:hunter2@h/d", "expected an SQLite file"),
        ("postgres://me:1?hunter=2@h/d", "unknown keyword"),
        ("postgres://h/d#token=hunter2", "must follow a `?`"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Address>().unwrap_err();
        assert!(error.to_string().contains(expected), "{text}: {error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{text}");
    }
}

#[test]
fn a_file_is_a_file() {
    for text in
        ["kandev.db", "a=b.db", "./host=h", "my db/k.db", r"C:\me@home\k.db", "file:///k.db"]
    {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
    }
}

#[test]
fn what_may_be_a_secret_in_another_part_is_not_shown() {
    for (text, shown) in [
        ("file:k.db?key=hunter2&mode=ro#hunter2", "file:k.db?mode=ro"),
        ("postgres://me%3Ahunter2@h/d", "PostgreSQL"),
        ("postgres://h/d?user=me#hunter2", "PostgreSQL"),
    ] {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), shown);
    }
}

#[test]
fn a_database_that_would_vanish_is_refused() {
    let uris = ["file:", "file::memory:?cache=shared", "file:a?mode=memory", "file:%3Amemory:"];
    for text in ["", " ", ":memory:", "file:/a?vfs=memdb"].into_iter().chain(uris) {
        assert_eq!(text.parse::<Address>(), Err(AddressError::StoresNothing), "{text}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces = [
        "postgres://",
        "host",
        "password",
        "=",
        "'",
        "\\",
        " ",
        "@",
        ":",
        "/",
        "?",
        "&",
        "[",
        "]",
        "%",
        ",",
        "é",
        "\u{2003}",
        "file:",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String =
            (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        drop(text.parse::<Address>().map(|address| address.to_string()));
    }
}
