//! Compares the JSON that the manual shows with real output.

use std::mem::discriminant;

use serde_json::Value;

/// Panics unless `real` has every key of `shown`, at every depth, with the same kind of value.
///
/// Output may have more keys. A `null` in the manual stands for any value, and each item of a list
/// there needs one real item of its shape.
#[track_caller]
pub fn assert_has_shape(real: &Value, shown: &Value) {
    let faults = faults("", real, shown);
    assert!(faults.is_empty(), "{faults:#?}\nThe manual shows {shown}\nThe output is {real}");
}

fn faults(path: &str, real: &Value, shown: &Value) -> Vec<String> {
    let mut found = Vec::new();
    match (real, shown) {
        (_, Value::Null) => {}
        (Value::Object(real), Value::Object(shown)) => {
            for (key, shown) in shown {
                match real.get(key) {
                    Some(real) => found.extend(faults(&format!("{path}.{key}"), real, shown)),
                    None => found.push(format!("{path}.{key} is missing")),
                }
            }
        }
        (Value::Array(real), Value::Array(shown)) => {
            for shown in shown {
                let by_item = real.iter().map(|real| faults(&format!("{path}[]"), real, shown));
                match by_item.min_by_key(Vec::len) {
                    Some(fewest) => found.extend(fewest),
                    None => found.push(format!("{path} is empty")),
                }
            }
        }
        _ if discriminant(real) == discriminant(shown) => {}
        _ => found.push(format!("{path} is {real}, and not like {shown}")),
    }
    found
}

/// Reads a sketch that has keys without values, such as `{"tasks": [{"task_id", "sessions", …}]}`.
pub fn sketch(text: &str) -> Value {
    let text = text.replace(", …", "").replace("\",", "\": null,").replace("\"}", "\": null}");
    serde_json::from_str(&text).unwrap()
}

#[test]
fn a_lost_key_an_empty_list_and_another_kind_of_value_are_faults() {
    let shown = serde_json::json!({"a": [{"b": 1, "c": null}], "d": ["x"], "e": "x"});
    let real = serde_json::json!({"a": [{"b": 2, "more": 3}], "d": [], "e": null});
    assert_eq!(
        faults("", &real, &shown),
        [".a[].c is missing", ".d is empty", ".e is null, and not like \"x\""]
    );
}
