//! A Kandev behind HTTPS, and behind a proxy that wants a login.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::stand_in::Server;
use crate::support::{Finished, Folder, finish};

const HEADER: &str = "Cookie: proxy=open-sesame";

/// Gives the address of a proxy with a self-signed certificate, which is `proxy.pem` in the folder. It wants [`HEADER`].
fn proxy(kandev: &Server, folder: &Folder) -> String {
    let signed = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    std::fs::write(folder.path("proxy.pem"), signed.cert.pem()).unwrap();
    let key = PrivateKeyDer::Pkcs8(signed.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "the other provider needs CMake to build")]
    let config =
        ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![signed.cert.der().clone()], key).unwrap());
    let (listener, replies) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(&kandev.replies));
    let address = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let mut stream = StreamOwned::new(
                ServerConnection::new(Arc::clone(&config)).unwrap(),
                socket.unwrap(),
            );
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let Some(request) = head.first() else { continue };
            let path = request.split([' ', '?']).nth(1).unwrap().replace("/api/v1", "");
            let mut replies = replies.lock().unwrap();
            replies["/workflows"] = serde_json::json!({"workflows": [replies["/workflows/w"]]});
            let (status, body) = match head.iter().any(|line| line.eq_ignore_ascii_case(HEADER)) {
                true if replies[&path].is_null() => {
                    (500, r#"{"error": "no page for open-sesame"}"#.to_owned())
                }
                true => (200, replies[&path].to_string()),
                false => (403, "<h1>Log in</h1>".to_owned()),
            };
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
            )
            .unwrap();
            stream.flush().unwrap();
        }
    });
    address
}

#[test]
fn a_trusted_certificate_and_a_header_get_through_and_each_refusal_says_what_to_do() {
    let (kandev, folder) = (Server::start(), Folder::with(&[]));
    let address = proxy(&kandev, &folder);
    let check = |address: &str, variables: &[(&str, &str)]| -> Finished {
        let mut command = folder.command(&format!("check {address}"));
        command.env_remove("SSL_CERT_FILE").envs(variables.iter().copied());
        let finished = finish(command, "");
        assert!(
            !format!("{}{}", finished.stdout, finished.stderr).contains("sesame"),
            "{}",
            finished.stderr
        );
        finished
    };
    let assert_told = |finished: Finished, words: &[&str]| {
        assert!(
            finished.code == 2 && words.iter().all(|word| finished.stderr.contains(word)),
            "{}",
            finished.stderr
        );
    };
    let (trust, login) = (("SSL_CERT_FILE", "proxy.pem"), ("KANDEV_HEADERS", HEADER));

    assert_told(check(&address, &[login]), &["self-signed", "SSL_CERT_FILE"]);
    assert_told(
        check(&address.replace("localhost", "127.0.0.1"), &[trust, login]),
        &["another host name"],
    );
    assert_told(check(&address, &[trust]), &["HTTP 403", "KANDEV_HEADERS"]);
    assert_told(check(&address, &[trust, ("KANDEV_HEADERS", "open-sesame")]), &["`Name: value`"]);
    let checked = check(&address, &[trust, login]);
    assert!(checked.code == 0 && checked.stdout.contains("`Home`"), "{}", checked.stderr);

    kandev.edit(|replies| replies["/agents"] = serde_json::Value::Null);
    assert_told(check(&address, &[trust, login]), &["HTTP 500", "[hidden]"]);
}
