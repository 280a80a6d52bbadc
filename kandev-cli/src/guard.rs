//! `kandev-workflow guard`.

use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use kandev_host::acp::{Relay, Watcher};
use kandev_live::{Guard, Guarded, PolicySource, Server};

use crate::error::Error;
use crate::policies::{self, FILE_NAME};
use crate::{args, live};

const RECORDS_FOLDER: &str = "kandev-workflow-guard";

/// Ends as the agent does, so it returns only if that can't be started.
pub fn execute(arguments: &args::Guard) -> Result<std::convert::Infallible, Error> {
    let (program, words) = (&arguments.agent[0], &arguments.agent[1..]);
    let failed = |cause| Error::Read { file: program.to_string_lossy().into_owned(), cause };
    let mut command = Command::new(program);
    command.args(words);
    for secret in [live::TOKEN_VARIABLE, live::HEADERS_VARIABLE, Guard::TOKEN_VARIABLE] {
        command.env_remove(secret);
    }

    // A signal that comes while the agent starts waits for it.
    #[cfg(unix)]
    let mut signals = {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
            .map_err(failed)?
    };
    let relay = Relay::spawn(command).map_err(failed)?;
    #[cfg(unix)]
    {
        let pass_on = relay.signaller();
        std::thread::spawn(move || signals.forever().for_each(pass_on));
    }

    let guard = Guarded::from_environment().map(|guarded| -> Box<dyn Watcher> {
        let records = home().unwrap_or_else(std::env::temp_dir).join(RECORDS_FOLDER);
        Box::new(Guard::new(
            server(arguments.server.as_deref()),
            guarded,
            policy_source(arguments.config.clone()),
            records,
        ))
    });
    exit_as(relay.run(io::stdin(), io::stdout(), guard).map_err(failed)?)
}

/// A relative path would lead into the task's folder.
fn home() -> Option<PathBuf> {
    live::home().filter(|folder| folder.is_absolute())
}

fn server(address: Option<&str>) -> Result<Server, String> {
    let port =
        std::env::var("KANDEV_SERVER_PORT").ok().and_then(|port| port.trim().parse::<u16>().ok());
    let address =
        address.map(str::to_owned).or_else(|| Some(format!("http://127.0.0.1:{}", port?)));
    let address = address.ok_or(
        "Kandev has given no port, as outside its local executor; name it with `--server URL`",
    )?;
    let server = live::server(&address).map_err(|error| error.to_string())?;
    Ok(match std::env::var(Guard::TOKEN_VARIABLE) {
        Ok(token) => server.with_token(&token),
        Err(_) => server,
    })
}

/// The agent can write to the current folder, so no policy is taken from there.
fn policy_source(named: Option<PathBuf>) -> PolicySource {
    Box::new(move || {
        let path = match (&named, home()) {
            (Some(path), _) if path.is_relative() => {
                return Err("`--config` must be an absolute path".to_owned());
            }
            (Some(path), _) => path.clone(),
            (None, None) => {
                return Err(
                    "Kandev's home folder is unknown; name the policy with `--config FILE`"
                        .to_owned(),
                );
            }
            (None, Some(home)) => match home.join(FILE_NAME).symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                _ => home.join(FILE_NAME),
            },
        };
        let policy = policies::read_file(&path).map_err(|error| error.to_string())?;
        Ok(Some(Arc::new(policy)))
    })
}

fn exit_as(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // If the signal doesn't end us, the exit code names it as a shell's would.
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}
