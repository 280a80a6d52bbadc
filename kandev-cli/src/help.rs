//! The first page of `--help`, with the commands in groups.

use clap::{Command, CommandFactory};

use crate::args::Arguments;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Hold a Kandev to a policy", &["init", "check", "guard", "audit"]),
    ("See what steps run with", &["explain", "graph", "diff", "session"]),
    ("Change boards", &["fix", "set", "replace", "migrate", "undo"]),
    ("Try agents and hosts", &["probe", "run", "simulate"]),
    ("For editors and shells", &["lsp", "schema", "completions"]),
];

/// Clap has headings for flags but none for commands, so the list is written into its template.
pub fn grouped_command() -> Command {
    let command = Arguments::command();
    let (styles, mut list) = (command.get_styles(), String::new());
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    for (title, names) in GROUPS {
        list += &format!("{heading}{title}:{heading:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
            list += &format!("  {literal}{:12}{literal:#} {about}\n", subcommand.get_name());
        }
        list += "\n";
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}"))
}
