//! Seeded boards in words, each with one requirement.

use fastrand::Rng;

use crate::board::Requirement;

const STRONG: &str = "gpt-6.2-sol";
const PINS: [&str; 3] = [STRONG, "terra", "opus"];

#[derive(Default)]
struct Step {
    /// A rule, a pin or a session target. Kandev allows a step only one of them.
    setting: String,
    prompts: bool,
    extras: Vec<String>,
}

struct Workflow {
    default: Option<&'static str>,
    steps: Vec<Step>,
}

impl Workflow {
    fn words(&self) -> String {
        let mut steps = Vec::new();
        for step in &self.steps {
            let prompt = if step.prompts { "go" } else { "" };
            let words = format!("{prompt} {} {}", step.setting, step.extras.join(" "));
            steps.push(Vec::from_iter(words.split_whitespace()).join(" "));
        }
        match self.default {
            Some(model) => format!("{model}: {}", steps.join(" | ")),
            None => steps.join(" | "),
        }
    }

    /// Draws any setting for a step, or none.
    fn change_setting(&mut self, at: usize, random: &mut Rng) {
        let pinned =
            Vec::from_iter((0..at).filter(|&step| self.steps[step].setting.starts_with("pin=")));
        let models = ["gpt-6-luna", "gpt-6-luna,max", "terra,high", "haiku", STRONG];
        // A later step may target this one's pin, which must then stay.
        if self.steps.iter().any(|step| step.setting == format!("target={at}")) {
            return;
        }
        self.steps[at].setting = match random.u8(..11) {
            0 | 1 => String::new(),
            2 | 3 => format!("set={}", random.choice(models).unwrap()),
            4 => "effort=medium".to_owned(),
            5 | 6 => "restore".to_owned(),
            7 if at > 0 => "initial".to_owned(),
            8 if !pinned.is_empty() => format!("target={}", random.choice(pinned).unwrap()),
            _ => format!("pin={}", random.choice(PINS).unwrap()),
        };
    }

    fn add_extra(&mut self, at: usize, random: &mut Rng) {
        let count = self.steps.len();
        let extra = match random.u8(..9) {
            0 => "reset".to_owned(),
            1 => format!("mode={}", random.choice(["plan", "auto"]).unwrap()),
            2 => "new".to_owned(),
            3 => "complete".to_owned(),
            4 if !self.words().contains("start") => "start".to_owned(),
            // Only forward, so that no task circles for good.
            5 | 6 if self.steps[at].prompts && at + 1 < count => {
                format!("then={}", random.usize(at + 1..count))
            }
            _ => format!("turn={}", (at + random.usize(1..count)) % count),
        };
        let kind = extra.split('=').next().unwrap();
        self.steps[at].extras.retain(|earlier| !earlier.starts_with(kind));
        self.steps[at].extras.push(extra);
    }

    /// One slip or liberty of the board's author.
    fn mutate(&mut self, random: &mut Rng) {
        let at = random.usize(..self.steps.len());
        match random.u8(..8) {
            0 => self.default = random.choice([None, Some("terra")]).unwrap(),
            1 => self.steps[at].prompts = !self.steps[at].prompts,
            2..=4 => self.change_setting(at, random),
            _ => self.add_extra(at, random),
        }
    }
}

/// A strong default and a full `set` on each step that prompts, and the position of a step that sets the strong model.
fn recommended(random: &mut Rng) -> (Workflow, usize) {
    let mut steps = Vec::new();
    if random.bool() {
        steps.push(Step::default());
    }
    let (first, count) = (steps.len(), random.usize(2..=3));
    let strong = first + random.usize(..count);
    for at in first..first + count {
        let cheap = random.choice(["gpt-6-luna,medium", "gpt-6-luna,max", "terra,low"]).unwrap();
        let setting =
            if at == strong { format!("set={STRONG},high") } else { format!("set={cheap}") };
        steps.push(Step { setting, prompts: true, extras: Vec::new() });
    }
    if random.u8(..3) == 0 {
        steps.push(Step::default());
    }
    (Workflow { default: Some(STRONG), steps }, strong)
}

/// Steps that follow no advice.
fn arbitrary(count: usize, random: &mut Rng) -> Workflow {
    let default = random.choice([None, None, Some(STRONG), Some("terra")]).unwrap();
    let mut workflow = Workflow { default, steps: (0..count).map(|_| Step::default()).collect() };
    for at in 0..count {
        workflow.steps[at].prompts = random.u8(..4) > u8::from(at == 0);
        workflow.change_setting(at, random);
        for _ in 0..random.u8(..3) {
            workflow.add_extra(at, random);
        }
    }
    workflow
}

/// Two boards in three are the recommended one after a few mutations, so that many pass `check`, and narrowly.
/// Every second board has another workflow, to and from which cards are sent.
pub fn board(seed: u64) -> (String, Requirement) {
    let random = &mut Rng::with_seed(seed);
    let (workflow, step) = if seed % 3 == 2 {
        let mut workflow = arbitrary(random.usize(3..=5), random);
        let step = random.usize(..workflow.steps.len());
        if random.bool() {
            workflow.steps[step].setting = format!("pin={STRONG}");
        }
        (workflow, step)
    } else {
        let (mut workflow, step) = recommended(random);
        for _ in 0..random.u8(1..=3) {
            workflow.mutate(random);
        }
        (workflow, step)
    };
    let mut words = workflow.words();
    if seed % 2 == 1 {
        words += &format!(" // {}", arbitrary(2, random).words());
    }
    (words, Requirement { step, model: STRONG })
}
