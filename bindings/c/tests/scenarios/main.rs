//! Plays `bindings/scenarios.json` through the `Engine`, `Session` and the C ABI. Go plays the same file.
#![cfg(test)]

mod abi;
mod driver;
mod engine;
mod host;
mod rows;
mod session;
mod table;

use driver::Driver;
use table::{Event, Scenario, Table};

#[test]
fn the_engine_plays_every_scenario() {
    play_all("engine", |table, scenario| play(scenario, engine::Backend::new(table, scenario)));
}

#[test]
fn session_plays_every_scenario() {
    play_all("session", |table, scenario| {
        play(scenario, host::Host::new(table, scenario, session::run))
    });
}

#[test]
fn the_c_abi_plays_every_scenario() {
    play_all("c", |table, scenario| play(scenario, host::Host::new(table, scenario, abi::run)));
}

fn play_all(driver: &str, play: impl Fn(&Table, &Scenario) -> Result<(), String>) {
    let (table, mut failures) = (Table::read(), Vec::new());
    for scenario in &table.scenarios {
        if let Some(reason) = scenario.not_in.get(driver) {
            println!("not played: {}. {reason}", scenario.name);
        } else if let Err(difference) = play(&table, scenario) {
            failures.push(format!("{}: {difference}", scenario.name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// An error is the first difference from the table.
fn play(scenario: &Scenario, mut driver: impl Driver) -> Result<(), String> {
    for (index, event) in scenario.events.iter().enumerate() {
        match event {
            Event::Enter(step) => driver.enter(step),
            Event::Choose(choice) => driver.choose(choice),
            Event::Restart => driver.restart(),
            Event::Prompt(prompt) => {
                let calls_before = driver.calls();
                let result = driver.prompt(prompt);
                let calls = prompt.calls.map(|_| driver.calls() - calls_before);
                let mut warns = Default::default();
                if !result.turns.is_empty() {
                    warns = driver.take_warnings();
                }
                let got = (result.end, &result.unmet, &result.turns, calls, &warns);
                let wanted =
                    (prompt.end, &prompt.unmet, &prompt.turns, prompt.calls, &prompt.warns);
                if got != wanted {
                    return Err(format!("event {index}\n  got    {got:?}\n  wanted {wanted:?}"));
                }
            }
        }
    }
    Ok(())
}
