//! The answer `ok` in each model API's form. Each claims 1,000 tokens in and 50 out.

use serde_json::{Value, json};

pub fn to(path: &str, number: usize, request: &Value, tool_call: Option<Value>) -> Option<String> {
    let (id, model) = (format!("id_{number}"), &request["model"]);
    let routing = json!({"complexity_reasoning": "x", "complexity_score": 10, "reasoning": "x", "model_choice": "flash", "next_speaker": "user"});
    Some(match path {
        "/v1/responses" => responses(&id, model),
        "/v1/chat/completions" => chat(&id, model, tool_call),
        "/v1/messages" if request["stream"] == true => messages(&id, model),
        "/v1/messages" => message(&id, model, json!([{"type": "text", "text": "ok"}])).to_string(),
        "streamGenerateContent" => format!("data: {}\n\n", gemini(model, "ok")),
        "generateContent" => gemini(model, &routing.to_string()).to_string(),
        _ => return None,
    })
}

fn stream(events: &[Value]) -> String {
    let line =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    events.iter().map(line).collect()
}

fn responses(id: &str, model: &Value) -> String {
    let text = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let item_id = format!("msg_{id}");
    let item = |content: &[Value]| json!({"type": "message", "role": "assistant", "id": item_id, "status": "completed", "content": content});
    let begun =
        json!({"id": id, "object": "response", "created_at": 1, "model": model, "output": []});
    let mut done = begun.clone();
    (done["status"], done["output"]) = (json!("completed"), json!([item(&[text("ok")])]));
    done["usage"] = json!({"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050});
    stream(&[
        json!({"type": "response.created", "response": begun}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item(&[])}),
        json!({"type": "response.content_part.added", "item_id": item_id, "output_index": 0, "content_index": 0, "part": text("")}),
        json!({"type": "response.output_text.delta", "item_id": item_id, "output_index": 0, "content_index": 0, "delta": "ok"}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item(&[text("ok")])}),
        json!({"type": "response.completed", "response": done}),
    ])
}

fn chat(id: &str, model: &Value, tool_call: Option<Value>) -> String {
    let (delta, reason) = match tool_call {
        Some(function) => {
            let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": "ok"}), "stop"),
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": reason}]);
        json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": choices})
    };
    let mut last = chunk(json!({}), Some(reason));
    last["usage"] = json!({"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050});
    format!("data: {}\n\ndata: {last}\n\ndata: [DONE]\n\n", chunk(delta, None))
}

fn message(id: &str, model: &Value, content: Value) -> Value {
    let stop_reason = content.get(0).map(|_| "end_turn");
    json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
        "content": content, "stop_reason": stop_reason, "usage": {"input_tokens": 1000, "output_tokens": 1}})
}

fn messages(id: &str, model: &Value) -> String {
    stream(&[
        json!({"type": "message_start", "message": message(id, model, json!([]))}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "ok"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ])
}

fn gemini(model: &Value, text: &str) -> Value {
    let candidate = json!({"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP", "index": 0});
    let usage =
        json!({"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050});
    json!({"candidates": [candidate], "modelVersion": model, "usageMetadata": usage})
}
