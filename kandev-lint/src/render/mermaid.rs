//! A board as a Mermaid flowchart.

use kandev_acp_model::Printable;
use kandev_rules::State;

use crate::Board;

const STYLES: &str = "  classDef original fill:#e3f4e8,stroke:#2f7d46,color:#14281a
  classDef changed fill:#fdf0d5,stroke:#a86a00,color:#33230a
  classDef pinned fill:#e8eaee,stroke:#667085,color:#1d2433
  classDef warning fill:#fde4e1,stroke:#c0362c,stroke-width:3px,color:#3d1210
";

/// Green steps run with the original settings, amber ones may run changed, red ones have a warning,
/// and grey ones pin a profile. Dotted arrows are moves by hand.
pub fn mermaid(board: &Board<'_>) -> String {
    let steps = board.steps.iter().map(|step| {
        let (class, state) = match step.state {
            _ if step.is_pinned => ("pinned", "pinned profile".to_owned()),
            _ if step.has_warning => ("warning", "carried forward".to_owned()),
            State::Original if step.operations.is_empty() => ("original", "original".to_owned()),
            State::Changed if step.operations.is_empty() => {
                ("changed", "may be changed".to_owned())
            }
            State::Original => ("original", step.operations.join(", ")),
            State::Changed => ("changed", step.operations.join(", ")),
        };
        format!("  s{}[\"{}<br>({})\"]:::{class}\n", step.index, label(step.name), label(&state))
    });
    let moves = board.moves.iter().map(|edge| match edge.trigger {
        Some(trigger) => format!("  s{} -->|\"{}\"| s{}\n", edge.from, label(trigger), edge.to),
        None => format!("  s{} -.-> s{}\n", edge.from, edge.to),
    });
    format!("flowchart LR\n{}{STYLES}", steps.chain(moves).collect::<String>())
}

/// Everything that Mermaid, Markdown or HTML could read as markup becomes a numeric entity.
fn label(text: &str) -> String {
    let characters: Vec<char> = Printable(text).to_string().chars().collect();
    let is_in_word = |at: usize| {
        at > 0
            && characters[at - 1].is_alphanumeric()
            && characters.get(at + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let escape = |(at, &c): (usize, &char)| match c {
        '_' | '-' if is_in_word(at) => c.to_string(),
        // Mermaid uses these two as placeholders of its own.
        '\u{fb02}' | '\u{b6}' => format!("#{};", u32::from(c)),
        _ if c.is_ascii_alphanumeric() || !c.is_ascii() || (at > 0 && matches!(c, ' ' | ',')) => {
            c.to_string()
        }
        _ => format!("#{};", u32::from(c)),
    };
    let label: String = characters.iter().enumerate().map(escape).collect();
    // Mermaid takes any line with this word and a space for a statement, even in quotes.
    let label = label.replace("direction", "directio#110;");
    if label.is_empty() { "#32;".to_owned() } else { label }
}
