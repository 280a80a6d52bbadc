//! A board as a Mermaid flowchart.

use kandev_acp_model::Printable;
use kandev_pathflow::{Analysis, Basis};
use kandev_rules::{Reading, State};

use super::words;
use crate::allowances::Allowances;
use crate::{BoardGraph, BoardStep, Checker, MayRunWith, Overview};

const STYLES: &str = "  classDef original fill:#e3f4e8,stroke:#2f7d46,color:#14281a
  classDef changed fill:#fdf0d5,stroke:#a86a00,color:#33230a
  classDef pinned fill:#e8eaee,stroke:#667085,color:#1d2433
  classDef warning fill:#fde4e1,stroke:#c0362c,stroke-width:3px,color:#3d1210
";

const MOST_RUNS: usize = 3;

impl Checker<'_> {
    /// Some of a document's workflows as a Mermaid flowchart, with what each step runs with.
    ///
    /// Green steps run with the original settings, amber ones may run changed, red ones have a carry
    /// warning, and grey ones pin a profile. Dotted arrows are moves by hand.
    pub fn flowchart(&self, reading: &Reading<'_>, analyses: &[Analysis<'_>]) -> String {
        let mut allowances = Allowances::new(self, reading.text(), reading.document());
        let mut text = "flowchart LR\n".to_owned();
        for (number, analysis) in analyses.iter().enumerate() {
            let overview = self.overview(analysis);
            let board = self.board_allowing(analysis, &mut allowances);
            let prefix = if number == 0 { "s".to_owned() } else { format!("w{number}s") };
            let body = body(&board, &prefix, &overview);
            if analyses.len() == 1 && overview.conversations() <= 1 {
                text += &body;
            } else {
                let name = analysis.workflow().name();
                let count = words::conversations(overview.conversations());
                let title =
                    label(&if name.is_empty() { count } else { format!("{name}, {count}") });
                text +=
                    &format!("  subgraph w{number}[\"{title}\"]\n  direction LR\n{body}  end\n");
            }
        }
        text + STYLES
    }
}

/// How a step's box is drawn.
struct Look {
    /// The name of a class in [`STYLES`].
    class: &'static str,
    /// The label's lines after the step's name.
    lines: Vec<String>,
}

/// A line for each step, and for each move.
fn body(board: &BoardGraph<'_>, prefix: &str, overview: &Overview<'_>) -> String {
    let mut text = String::new();
    for step in &board.steps {
        let Look { class, lines } = look(overview, step);
        let name = label(step.name);
        let lines = lines.join("<br>");
        text += &format!("  {prefix}{}[\"{name}<br>{lines}\"]:::{class}\n", step.index);
    }
    for edge in &board.moves {
        let arrow = match edge.trigger {
            Some(trigger) => format!("-->|\"{}\"|", label(trigger)),
            None => "-.->".to_owned(),
        };
        text += &format!("  {prefix}{} {arrow} {prefix}{}\n", edge.from, edge.to);
    }
    text
}

/// A step's look going by its state alone, without what it runs with.
fn look_of_state(step: &BoardStep<'_>) -> Look {
    let (class, state) = match step.state {
        _ if step.is_pinned => ("pinned", "pinned profile".to_owned()),
        _ if step.has_warning => ("warning", "carried forward".to_owned()),
        State::Original if step.operations.is_empty() => ("original", "original".to_owned()),
        State::Changed if step.operations.is_empty() => ("changed", "may be changed".to_owned()),
        State::Original => ("original", step.operations.join(", ")),
        State::Changed => ("changed", step.operations.join(", ")),
    };
    Look { class, lines: vec![format!("({})", label(&state))] }
}

/// The class that [`Checker::flowchart`] gives a step, were it without a warning: `original`, `changed` or `pinned`.
pub fn colour(overview: &Overview<'_>, step: &BoardStep<'_>) -> &'static str {
    look(overview, &BoardStep { has_warning: false, ..step.clone() }).class
}

fn look(overview: &Overview<'_>, step: &BoardStep<'_>) -> Look {
    // A picture has room for what the board itself does, and none for drags.
    let mut answer = overview.step(step.index, &overview.at(step.index), 4 * MOST_RUNS, false);
    answer.may_run_with = words::ordinary(&answer.may_run_with);
    let is_plain = |run: &MayRunWith| run.is_any() && run.runs_with.mode.is_none();
    let is_changed = |run: &MayRunWith| run.basis == Basis::Set || run.options_source.is_some();
    let is_pin = |run: &MayRunWith| matches!(run.basis, Basis::Pin | Basis::Target);
    let runs = &answer.may_run_with;
    let are_all_plain = runs.iter().all(is_plain);
    let Look { class, mut lines } = if are_all_plain || step.has_warning {
        look_of_state(step)
    } else if runs.iter().any(is_changed) {
        Look { class: "changed", lines: Vec::new() }
    } else if runs.iter().any(is_pin) {
        Look { class: "pinned", lines: Vec::new() }
    } else {
        Look { class: "original", lines: Vec::new() }
    };
    if !are_all_plain {
        for run in answer.worth_showing().take(MOST_RUNS) {
            lines.push(label(&run.summary(overview.analysis.catalogue(), 2 * MOST_RUNS)));
            lines.push(format!("({})", label(&run.decided_by(&answer))));
        }
    }
    if answer.worth_showing().count() > MOST_RUNS {
        lines.push("and more".to_owned());
    }
    if let Some(number) = answer.conversation
        && overview.conversations() > 1
    {
        lines.push(format!("conversation {number}"));
    }
    if answer.resets_context {
        lines.push("context reset".to_owned());
    }
    Look { class, lines }
}

/// Everything that Mermaid, Markdown or HTML could read as markup becomes a numeric entity.
fn label(text: &str) -> String {
    let characters: Vec<char> = Printable(text).to_string().chars().collect();
    let is_in_word = |index: usize| {
        index > 0
            && characters[index - 1].is_alphanumeric()
            && characters.get(index + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let escape = |(index, &c): (usize, &char)| match c {
        '_' | '-' if is_in_word(index) => c.to_string(),
        // Mermaid uses these two as placeholders of its own.
        '\u{fb02}' | '\u{b6}' => format!("#{};", u32::from(c)),
        _ if c.is_ascii_alphanumeric()
            || !c.is_ascii()
            || (index > 0 && matches!(c, ' ' | ',')) =>
        {
            c.to_string()
        }
        _ => format!("#{};", u32::from(c)),
    };
    let label: String = characters.iter().enumerate().map(escape).collect();
    // Mermaid takes any line with this word and a space for a statement, even in quotes.
    let label = label.replace("direction", "directio#110;");
    if label.is_empty() { "#32;".to_owned() } else { label }
}
