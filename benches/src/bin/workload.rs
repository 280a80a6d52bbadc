//! Prints the workload, for the Go and browser benchmarks: `workload json|yaml STEPS`.

use std::error::Error;

use kandev_benches::workflow;
use kandev_rules::Document;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, format, steps] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: workload json|yaml STEPS".into());
    };
    let json = workflow(steps.parse()?, 0).to_string();
    println!("{}", if format == "yaml" { json.parse::<Document>()?.to_yaml()? } else { json });
    Ok(())
}
