//! Turns the difference between two trees into cuts and insertions.

use std::ops::Range;

use super::align::{self, same};
use super::emit;
use super::layout::Layout;
use super::outline::{Outline, Written};
use crate::Path;
use crate::path::Place;
use crate::syntax::Node;

/// The new text, which the caller must check, and the first edited place that an anchor shares.
pub(super) fn apply(
    text: &str,
    outline: &Outline,
    old: &Node,
    new: &Node,
) -> (Option<String>, Option<Path>) {
    let mut splicer = Splicer {
        text: Layout(text),
        outline,
        newline: ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n"),
        is_json: outline.root.is_flow,
        splices: Vec::new(),
        shared: None,
    };
    let compared = splicer.value(Place::At(&Path::default()), None, &outline.root, old, new);
    (compared.and_then(|()| splicer.spliced()), splicer.shared)
}

struct Splicer<'a> {
    text: Layout<'a>,
    outline: &'a Outline,
    newline: &'a str,
    is_json: bool,
    splices: Vec<(Range<usize>, String)>,
    shared: Option<Path>,
}

/// A list's items, each from its dash, or a map's entries.
struct Children<'a> {
    of: &'a Written,
    spans: Vec<Range<usize>>,
    is_kept: Vec<bool>,
}

impl Children<'_> {
    /// Where the child before this one ends.
    fn floor(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.spans[previous].end)
    }

    /// Whether a comment stands between any two of them.
    fn has_comments(&self, text: &str) -> bool {
        let starts = self.spans.iter().map(|span| span.start).chain([self.of.span.end]);
        let ends = [self.of.span.start].into_iter().chain(self.spans.iter().map(|span| span.end));
        ends.zip(starts)
            .any(|(end, start)| text.get(end..start).is_some_and(|gap| gap.contains('#')))
    }
}

/// The comparison. `None` is a text that can't be edited.
impl Splicer<'_> {
    fn note_shared(&mut self, place: Place<'_>) {
        self.shared.get_or_insert_with(|| place.to_path());
    }

    /// `key` is given for a value in a block map.
    fn value(
        &mut self,
        place: Place<'_>,
        key: Option<&Written>,
        at: &Written,
        old: &Node,
        new: &Node,
    ) -> Option<()> {
        if same(old, new) {
            return Some(());
        }
        if self.outline.shared.contains(&at.anchor) {
            self.note_shared(place);
        }
        if at.is_alias {
            // It follows its anchor, or the result is refused.
            return Some(());
        }
        if old.entries().iter().any(|(key, _)| new.entry(key.written()).is_some()) {
            return self.map(place, at, old, new);
        }
        let origins = align::origins(old.items(), new.items());
        let is_block_list = !at.is_flow && !old.items().is_empty() && !new.items().is_empty();
        if is_block_list || origins.iter().any(Option::is_some) {
            return self.list(place, at, (old.items(), new.items()), &origins);
        }
        let is_one_scalar = at.children.is_empty() && !at.span.is_empty() && !emit::is_filled(new);
        match key.filter(|_| !is_one_scalar) {
            Some(key) => self.replace(key, at, new)?,
            None => self.splices.push((at.span.clone(), emit::flow(new, self.is_json))),
        }
        Some(())
    }

    fn replace(&mut self, key: &Written, at: &Written, new: &Node) -> Option<()> {
        let colon = key.span.end + self.text.0[key.span.end..].find(':')? + 1;
        let (column, key_line_end) = (self.text.column(key.span.start), self.text.line_end(colon));
        let (mut inline, mut end) = (colon..at.span.end, at.span.end);
        if !at.is_flow && !at.children.is_empty() {
            end = self.text.below(at.span.end, column);
            self.splices.push((key_line_end..end, String::new()));
            let rest = &self.text.0[colon..key_line_end];
            inline.end = colon + rest.split('#').next().unwrap_or(rest).trim_end().len();
        }
        if emit::is_filled(new) {
            self.splices.push((inline, String::new()));
            self.add_lines(self.text.line_end(end), column + 2, emit::block(new));
        } else {
            self.splices.push((inline, format!(" {}", emit::flow(new, false))));
        }
        Some(())
    }

    fn map(&mut self, place: Place<'_>, at: &Written, old: &Node, new: &Node) -> Option<()> {
        let (written, _) = at.children.as_chunks::<2>();
        let find = |name: &str, likely: usize| {
            let is_named =
                |index: &usize| written.get(*index).is_some_and(|[key, _]| key.text == name);
            [likely].into_iter().chain(0..written.len()).find(is_named)
        };
        let spans = written.iter().map(|[key, value]| key.span.start..value.span.end).collect();
        let mut children = Children { of: at, spans, is_kept: vec![true; written.len()] };
        for (index, (key, old_value)) in old.entries().iter().enumerate() {
            let (name, new_value) =
                (key.written(), new.entry(key.written()).map(|(_, value)| value));
            if new_value.is_some_and(|new_value| same(old_value, new_value)) {
                continue;
            }
            // A key that isn't written here came through `<<`.
            let Some(index) = find(name, index) else {
                self.note_shared(place.key(name));
                continue;
            };
            let [key, value] = &written[index];
            match new_value {
                Some(new_value) => self.value(
                    place.key(name),
                    (!at.is_flow).then_some(key),
                    value,
                    old_value,
                    new_value,
                )?,
                None => self.drop_child(place.key(name), value, &mut children.is_kept[index]),
            }
        }
        // A pin that becomes actions leaves its comments above those.
        let has_new_actions = new
            .get("events")
            .is_some_and(|new| old.get("events").is_none_or(|old| !same(old, new)));
        let pin =
            find("agent_profile", 0).filter(|&index| has_new_actions && !children.is_kept[index]);
        let mut heirlooms = match pin {
            Some(pin) => self.keep_comments(&children, pin, find("events", 0))?,
            None => Vec::new(),
        };
        for (index, (key, value)) in new.entries().iter().enumerate() {
            if old.entry(key.written()).is_some() {
                continue;
            }
            let next = new.entries()[index..].iter().find_map(|(key, _)| find(key.written(), 0));
            let before = next.filter(|&next| next > 0).unwrap_or(written.len());
            if at.is_flow {
                let entry = [key, value].map(|node| emit::flow(node, self.is_json)).join(": ");
                self.add_in_flow(&children, before, entry)?;
                continue;
            }
            // A line after a block scalar could change its trailing line breaks.
            let [last_key, last] = written.get(before.checked_sub(1)?)?;
            let is_block_scalar =
                last.children.is_empty() && self.text.line_end(last_key.span.start) < last.span.end;
            let goes_above = is_block_scalar && self.text.is_on_own_line(last_key.span.start);
            let mut lines =
                if key.written() == "events" { std::mem::take(&mut heirlooms) } else { Vec::new() };
            lines.extend(emit::block(&Node::new_map([(key.written(), value.clone())])));
            self.add_in_block(&children, before - usize::from(goes_above), lines);
        }
        self.remove(&children)
    }

    /// Writes the comments that go with a step's pin above its `events`, or as near as its layout allows. If
    /// `events` has yet to be written, it gives them back.
    fn keep_comments(
        &mut self,
        step: &Children<'_>,
        pin: usize,
        events: Option<usize>,
    ) -> Option<Vec<String>> {
        let text = self.text;
        let comments = step.of.comments(text.0, self.cut(step, pin, step.has_comments(text.0))?);
        let comments = Vec::from_iter(comments.into_iter().map(|span| text.0[span].to_owned()));
        if comments.is_empty() || events.is_none() && !step.of.is_flow {
            return Some(comments);
        }
        let start = |index: usize| step.spans[index].start;
        match events.map(start).filter(|&start| text.is_on_own_line(start)) {
            Some(start) => {
                self.add_lines(text.previous_line_end(start), text.column(start), comments)
            }
            // In flow style, only the line above the step is sure to be free.
            None if step.of.is_flow => {
                let (start, line) = (step.of.span.start, text.before(step.of.span.start));
                self.add_lines(
                    text.previous_line_end(start),
                    line.len() - line.trim_start().len(),
                    comments,
                );
            }
            // A first key has the list's dash before it, so the comments stay where the pin was.
            None => self.add_lines(
                text.above(start(pin), step.floor(pin)),
                text.column(start(pin)),
                comments,
            ),
        }
        Some(Vec::new())
    }

    fn list(
        &mut self,
        place: Place<'_>,
        at: &Written,
        (old, new): (&[Node], &[Node]),
        origins: &[Option<usize>],
    ) -> Option<()> {
        let written = Some(&at.children).filter(|written| written.len() == old.len())?;
        let span = |item: &Written| {
            if at.is_flow {
                item.span.clone()
            } else {
                self.text.dash(item.span.start)..item.span.end
            }
        };
        let mut children = Children {
            of: at,
            spans: written.iter().map(span).collect(),
            is_kept: vec![false; old.len()],
        };
        origins.iter().flatten().for_each(|&index| children.is_kept[index] = true);
        let mut before = 0;
        for (item, &origin) in new.iter().zip(origins) {
            if let Some(index) = origin {
                self.value(place.index(index), None, &written[index], &old[index], item)?;
                before = index + 1;
            } else if at.is_flow {
                self.add_in_flow(&children, before, emit::flow(item, self.is_json))?;
            } else if written[before.saturating_sub(1)].is_flow {
                self.add_in_block(
                    &children,
                    before,
                    vec![format!("- {}", emit::flow(item, false))],
                );
            } else {
                self.add_in_block(&children, before, emit::block(&Node::new_list([item.clone()])));
            }
        }
        for (index, is_kept) in
            children.is_kept.iter_mut().enumerate().filter(|(_, is_kept)| !**is_kept)
        {
            self.drop_child(place.index(index), &written[index], is_kept);
        }
        self.remove(&children)
    }

    fn drop_child(&mut self, place: Place<'_>, value: &Written, is_kept: &mut bool) {
        *is_kept = false;
        if self.outline.holds_shared(value) {
            self.note_shared(place);
        }
    }
}

/// The cuts and insertions.
impl Splicer<'_> {
    fn spliced(&mut self) -> Option<String> {
        self.splices.sort_by_key(|(range, _)| range.end);
        self.splices.sort_by_key(|(range, _)| range.start);
        let (mut result, mut done) = (String::new(), 0);
        for (range, inserted) in &self.splices {
            result += self.text.0.get(done..range.start)?;
            result += inserted;
            done = range.end;
        }
        Some(result + self.text.0.get(done..)?)
    }

    fn add_lines(&mut self, line_end: usize, indent: usize, lines: Vec<String>) {
        let lines = lines.into_iter().map(|line| format!("{}{:indent$}{line}", self.newline, ""));
        self.splices.push((line_end..line_end, lines.collect()));
    }

    /// Adds a child before the one with this index, or last.
    fn add_in_block(&mut self, children: &Children<'_>, before: usize, lines: Vec<String>) {
        let neighbour = &children.spans[before.saturating_sub(1)];
        let column = self.text.column(neighbour.start);
        let line_end = if before == 0 {
            self.text.above(neighbour.start, 0)
        } else {
            self.text.below(neighbour.end, column)
        };
        self.add_lines(line_end, column, lines);
    }

    fn add_in_flow(&mut self, children: &Children<'_>, before: usize, child: String) -> Option<()> {
        let previous = (0..before).rfind(|&index| children.is_kept[index]);
        let neighbour =
            previous.or_else(|| children.is_kept.iter().position(|&is_kept| is_kept))?;
        let Range { start, end } = children.spans[neighbour];
        let is_on_own_line = self.text.is_on_own_line(start);
        let space = if is_on_own_line {
            [self.newline, self.text.before(start)].concat()
        } else {
            " ".to_owned()
        };
        let after = self.text.after_comma(end);
        if previous.is_none() && is_on_own_line {
            let above = self.text.above(start, children.floor(neighbour));
            self.splices.push((above..above, format!("{space}{child},")));
        } else if previous.is_none() {
            self.splices.push((start..start, format!("{child}, ")));
        } else if is_on_own_line && self.text.is_comment_at(after) {
            let comma = (end..end, ",".to_owned());
            if !self.text.0[end..after].contains(',') && !self.splices.contains(&comma) {
                self.splices.push(comma);
            }
            let line_end = self.text.line_end(after);
            self.splices.push((line_end..line_end, format!("{space}{child},")));
        } else {
            self.splices.push((end..end, format!(",{space}{child}")));
        }
        Some(())
    }

    fn remove(&mut self, children: &Children<'_>) -> Option<()> {
        let has_comments = children.has_comments(self.text.0);
        for index in (0..children.spans.len()).filter(|&index| !children.is_kept[index]) {
            self.splices.push((self.cut(children, index, has_comments)?, String::new()));
        }
        Some(())
    }

    /// The text that goes when this child does.
    fn cut(
        &self,
        children: &Children<'_>,
        index: usize,
        has_comments: bool,
    ) -> Option<Range<usize>> {
        let (Children { of, spans, is_kept }, text) = (children, self.text);
        let span = &spans[index];
        // Minified JSON is one long line, whose ends are costly to find.
        if of.is_flow && !has_comments {
            let is_leading = is_kept.iter().position(|&is_kept| is_kept) > Some(index);
            return Some(if is_leading {
                span.start..spans[index + 1].start
            } else {
                children.floor(index)..span.end
            });
        }
        let (after, below) =
            (text.after_comma(span.end), || text.below(span.end, text.column(span.start)));
        let has_own_lines = text.is_on_own_line(span.start)
            && (text.is_comment_at(after) || after == text.line_end(after));
        Some(match of.is_flow {
            // A comma that is left at the end is fine in YAML, and only YAML has comments.
            true if !has_own_lines => span.start..after,
            _ if has_own_lines => text.above(span.start, children.floor(index))..below(),
            // A map's first key, after a dash. The next moves up, unless something stands above it.
            _ => match spans.get(index + 1).filter(|_| is_kept[index + 1]) {
                Some(next) if text.0.get(below()..next.start)?.trim().is_empty() => {
                    span.start..next.start
                }
                _ => text.0[..span.start].trim_end().len()..below(),
            },
        })
    }
}
