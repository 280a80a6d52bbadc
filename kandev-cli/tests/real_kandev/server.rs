//! One Kandev for all tests, with the test kit's agent as Kimi and Hermes.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use kandev_host::{AnyStore, rows};
use serde_json::{Value, json};
use tungstenite::client::ClientRequestBuilder;

use crate::agents::{self, AGENTS, Profile};

pub const ADDRESS: &str = "127.0.0.1:38500";

pub static KANDEV: LazyLock<Server> = LazyLock::new(Server::start);

pub struct Server {
    folder: PathBuf,
    client: ureq::Agent,
    runtime: tokio::runtime::Runtime,
    store: OnceLock<AnyStore>,
    /// The tests act as a page does, and the command gets the token. Both are empty unless `KANDEV_TEST_LOGIN` is set.
    cookie: String,
    pub token: String,
    workspace: String,
    profiles: Vec<(Profile, String)>,
    names: AtomicUsize,
}

/// Asks until there is an answer, or the time is up.
pub fn poll<T>(seconds: u64, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let end = Instant::now() + Duration::from_secs(seconds);
    loop {
        match ask() {
            None if Instant::now() < end => std::thread::sleep(Duration::from_millis(150)),
            answer => return answer,
        }
    }
}

/// Whether every profile has the guard as its command prefix.
pub fn is_guarded() -> bool {
    std::env::var_os("KANDEV_TEST_GUARD").is_some()
}

fn variable(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run scripts/test kandev"))
        .into()
}

impl Server {
    fn start() -> Self {
        let routes = fs::read_to_string("/proc/self/net/route").unwrap();
        let addresses = fs::read_to_string("/proc/self/net/if_inet6").unwrap_or_default();
        assert!(
            routes.lines().count() <= 1 && addresses.lines().all(|line| line.ends_with(" lo")),
            "Kandev may have no network but loopback: run scripts/test kandev"
        );
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let mut server = Self {
            folder: variable("KANDEV_TEST_FOLDER"),
            client: config.timeout_global(Some(Duration::from_secs(120))).build().into(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            store: OnceLock::new(),
            cookie: String::new(),
            token: String::new(),
            workspace: String::new(),
            profiles: Vec::new(),
            names: AtomicUsize::new(0),
        };
        agents::install(&server.folder);
        server.spawn();
        let has_login = std::env::var_os("KANDEV_TEST_LOGIN").is_some();
        server.cookie = if has_login { server.log_in() } else { String::new() };
        server.workspace =
            server.get("/workspaces")["workspaces"][0]["id"].as_str().unwrap().to_owned();
        if has_login {
            server.token = server.post("/auth/tokens", &json!({"name": "test"})).unwrap()["token"]
                .as_str()
                .unwrap()
                .to_owned();
        }
        server.profiles = server.make_profiles();
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    #[expect(clippy::zombie_processes, reason = "it ends with the suite's process namespace")]
    fn spawn(&self) {
        fs::create_dir_all(self.path("home")).unwrap();
        fs::write(
            self.path("home/.gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n",
        )
        .unwrap();
        let (bundle, log) =
            (variable("KANDEV_TEST_BUNDLE"), fs::File::create(self.path("server.log")).unwrap());
        let (host, port) = ADDRESS.split_once(':').unwrap();
        Command::new(bundle.join("bin/kandev"))
            .args(["run", "--headless", "--port", port])
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
            .env("HOME", self.path("home"))
            .env("KANDEV_BUNDLE_DIR", &bundle)
            .env("KANDEV_SERVER_HOST", host)
            .envs(std::env::vars().filter(|(name, _)| name.starts_with("KANDEV_DATABASE_")))
            .envs(std::env::var_os("KANDEV_TEST_LOGIN").map(|_| ("KANDEV_FEATURES_AUTH", "true")))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let is_up = || {
            self.client
                .get(format!("http://{ADDRESS}/api/v1/workspaces"))
                .call()
                .ok()
                .filter(|reply| [200, 401].contains(&reply.status().as_u16()))
        };
        let log = || fs::read_to_string(self.path("server.log")).unwrap();
        poll(60, is_up).unwrap_or_else(|| panic!("Kandev didn't start:\n{}", log()));
    }

    fn log_in(&self) -> String {
        let user = json!({"email": "test@example.invalid", "password": "only for this test", "display_name": "Test"});
        let reply = self
            .client
            .post(format!("http://{ADDRESS}/api/v1/auth/setup"))
            .send(user.to_string())
            .unwrap();
        reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
    }

    fn authorized<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        if self.cookie.is_empty() { request } else { request.header("Cookie", &self.cookie) }
    }

    /// For `--db`.
    pub fn database(&self) -> String {
        std::env::var("KANDEV_TEST_DATABASE")
            .unwrap_or_else(|_| self.path("home/.kandev/data/kandev.db").display().to_string())
    }

    fn make_profiles(&self) -> Vec<(Profile, String)> {
        let mut profiles = Vec::new();
        for (_, name, _, models) in AGENTS {
            for &model in models {
                profiles.push(((name, model), self.add_profile((name, model), &json!({}))));
            }
        }
        profiles
    }

    /// `keys` replace those of a plain profile. Gives the new profile's id.
    pub fn add_profile(&self, (agent, model): Profile, keys: &Value) -> String {
        let (command, _, option, _) =
            AGENTS.into_iter().find(|(_, name, ..)| *name == agent).unwrap();
        let is_ready = |agent: &&Value| {
            agent["name"] == format!("{command}-acp") && agent["capability_status"] == "ok"
        };
        let agent =
            poll(60, || self.get("/agents")["agents"].as_array()?.iter().find(is_ready).cloned());
        let path = format!(
            "/agents/{}/profiles",
            agent.expect("Kandev didn't probe the agent")["id"].as_str().unwrap()
        );

        let mut profile =
            json!({"name": model, "model": model, "mode": "", "config_options": {option: "low"}});
        profile.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        if is_guarded() {
            profile["command_prefix"] =
                json!(concat!(env!("CARGO_BIN_EXE_kandev-workflow"), " guard --"));
            if !self.token.is_empty() {
                let token = json!({"key": "WORKFLOW_GUARD_TOKEN", "value": self.token});
                let others = profile["env_vars"].as_array().cloned().unwrap_or_default();
                profile["env_vars"] = others.into_iter().chain([token]).collect();
            }
        }
        self.change_settings(&path, &profile)["id"].as_str().unwrap().to_owned()
    }

    /// Only Kandev's own pages may write profiles, so this asks for their token.
    pub fn change_settings(&self, path: &str, body: &Value) -> Value {
        let state = self.get("/app-state?path=%2Fsettings%2Fagents");
        let token = (
            "X-Kandev-Interim-Settings-Interlock",
            state["interimSettingsInterlockToken"].as_str().unwrap(),
        );
        let (status, reply) = self.send(path, &[token], &body.to_string());
        assert!(status < 300, "{reply}");
        reply
    }

    pub fn profile_id(&self, profile: (&str, &str)) -> &str {
        &self
            .profiles
            .iter()
            .find(|(known, _)| *known == profile)
            .unwrap_or_else(|| panic!("no {profile:?}"))
            .1
    }

    pub fn workspace(&self) -> &str {
        &self.workspace
    }

    /// A number that nothing else in this run has.
    pub fn unique(&self) -> usize {
        self.names.fetch_add(1, Ordering::Relaxed)
    }

    pub fn get(&self, path: &str) -> Value {
        let attempt = || {
            let request =
                self.authorized(self.client.get(format!("http://{ADDRESS}/api/v1{path}")));
            Some(request.call().unwrap()).filter(|reply| reply.status() != 503)
        };
        let mut reply = poll(120, attempt).expect("Kandev stays unavailable");
        serde_json::from_str(&reply.body_mut().read_to_string().unwrap()).unwrap()
    }

    /// An overloaded Kandev answers 503, and does nothing, until its next check of the database succeeds.
    fn send(&self, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let attempt = || {
            let mut request =
                self.authorized(self.client.post(format!("http://{ADDRESS}/api/v1{path}")));
            for (name, value) in headers {
                request = request.header(*name, *value);
            }
            Some(request.send(body).unwrap()).filter(|reply| reply.status() != 503)
        };
        let mut reply = poll(120, attempt).expect("Kandev stays unavailable");
        let text = reply.body_mut().read_to_string().unwrap();
        (reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(text.into()))
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value, Value> {
        let (status, reply) =
            self.send(path, &[("Content-Type", "application/json")], &body.to_string());
        if status < 300 { Ok(reply) } else { Err(reply) }
    }

    /// Only to stop a task's agents. Kandev now and then never answers this, which does no harm.
    pub fn delete(&self, path: &str) {
        let request = self.authorized(self.client.delete(format!("http://{ADDRESS}/api/v1{path}")));
        let _ = request.config().timeout_global(Some(Duration::from_secs(5))).build().call();
    }

    pub fn put(&self, path: &str, body: &Value) {
        let request = self.authorized(self.client.put(format!("http://{ADDRESS}/api/v1{path}")));
        let reply = request.header("Content-Type", "application/json").send(body.to_string());
        assert_eq!(reply.unwrap().status(), 200);
    }

    /// Gives the id of a new workspace, to which no other test's cards come.
    pub fn add_workspace(&self) -> String {
        let workspace = json!({"name": format!("Workspace {:04}", self.unique())});
        self.post("/workspaces", &workspace).unwrap()["id"].as_str().unwrap().to_owned()
    }

    pub fn import(&self, document: &str) -> Result<Value, Value> {
        self.import_into(&self.workspace, document)
    }

    pub fn import_into(&self, workspace: &str, document: &str) -> Result<Value, Value> {
        let path = format!("/workspaces/{workspace}/workflows/import");
        let (status, reply) = self.send(&path, &[("Content-Type", "application/x-yaml")], document);
        if status < 300 { Ok(reply) } else { Err(reply) }
    }

    /// Does what a page does over its WebSocket, and gives the reply's payload.
    pub fn request(&self, action: &str, payload: &Value) -> Value {
        let mut greeting = ClientRequestBuilder::new(format!("ws://{ADDRESS}/ws").parse().unwrap());
        if !self.cookie.is_empty() {
            greeting = greeting.with_header("Cookie", &self.cookie);
        }
        let connect = || tungstenite::connect(greeting.clone()).ok();
        let (mut socket, _) = poll(120, connect).expect("Kandev stays unavailable");
        let request =
            json!({"id": "request", "type": "request", "action": action, "payload": payload});
        socket.send(request.to_string().into()).unwrap();
        loop {
            let frame = socket.read().unwrap().into_text().unwrap();
            let mut messages =
                frame.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            if let Some(reply) = messages.find(|message| message["id"] == "request") {
                return reply["payload"].clone();
            }
        }
    }

    /// Calls a tool of an MCP server that Kandev gave to an agent, and gives the JSON in the result's text.
    pub fn call_tool(&self, url: &str, name: &str, arguments: &Value) -> Value {
        let post = || {
            self.client
                .post(url)
                .header("Content-Type", "application/json")
                .header("Accept", "application/json, text/event-stream")
        };
        let message = |method: &str, params: Value| {
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
        };
        let greeting = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let welcome = post().send(message("initialize", greeting)).unwrap();
        let mut reply = post()
            .header("Mcp-Session-Id", &welcome.headers()["mcp-session-id"])
            .send(message("tools/call", json!({"name": name, "arguments": arguments})))
            .unwrap();
        // The body is one message, or a stream of events that ends with it.
        let body = reply.body_mut().read_to_string().unwrap();
        let last = body.trim_end().lines().next_back().unwrap().trim_start_matches("data: ");
        let answer: Value = serde_json::from_str(last).unwrap();
        let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_default();
        serde_json::from_str(text).unwrap_or_else(|_| panic!("{name} failed: {body}"))
    }

    /// The rows of a query whose columns are all text.
    pub fn query(&self, sql: &str, id: &str) -> Vec<Vec<String>> {
        let store = self.store.get_or_init(|| {
            self.runtime
                .block_on(AnyStore::open_read_only(&self.database().parse().unwrap()))
                .unwrap()
        });
        let add = |all: &mut Vec<_>, row: &dyn rows::Row| {
            all.push((0..).map_while(|column| row.text(column)).map(str::to_owned).collect())
        };
        self.runtime
            .block_on(rows::fold(store, rows::Query::new(sql, &[id]), Vec::new(), add))
            .unwrap()
    }
}
