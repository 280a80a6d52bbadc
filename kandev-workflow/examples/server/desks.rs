//! What each task's agents have for a person: their progress since the last look, and their open questions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use kandev_workflow::host::acp::{Decision, PermissionRequest};
use serde_json::{Value, json};
use tokio::sync::oneshot;

#[derive(Clone, Default)]
pub struct Desks(Arc<Mutex<HashMap<String, Desk>>>);

#[derive(Default)]
struct Desk {
    updates: Vec<Value>,
    /// Each is a tool call, with the way to answer it.
    questions: Vec<(Value, oneshot::Sender<Decision>)>,
}

impl Desks {
    pub fn hear(&self, task_id: &str, update: &Value) {
        self.with(task_id, |desk| desk.updates.push(update.clone()));
    }

    pub fn ask(&self, request: PermissionRequest) -> impl Future<Output = Decision> + use<> {
        let (answer, decision) = oneshot::channel();
        self.with(&request.task_id, |desk| desk.questions.push((request.tool_call, answer)));
        async { decision.await.unwrap_or(Decision::Reject) }
    }

    pub fn take_progress(&self, task_id: &str) -> Value {
        self.with(task_id, |desk| {
            // A cancelled turn no longer waits for its answer.
            desk.questions.retain(|(_, answer)| !answer.is_closed());
            let question = desk.questions.first().map(|(tool_call, _)| tool_call);
            json!({"updates": std::mem::take(&mut desk.updates), "question": question})
        })
    }

    /// Answers the question that [`Self::take_progress`] shows. False if none is waiting.
    pub fn answer(&self, task_id: &str, decision: Decision) -> bool {
        self.with(task_id, |desk| {
            !desk.questions.is_empty() && desk.questions.remove(0).1.send(decision).is_ok()
        })
    }

    fn with<T>(&self, task_id: &str, work: impl FnOnce(&mut Desk) -> T) -> T {
        let mut desks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(desks.entry(task_id.to_owned()).or_default())
    }
}
