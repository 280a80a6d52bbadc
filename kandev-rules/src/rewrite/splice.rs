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
    if splicer.value(Place::At(&Path::default()), None, &outline.root, old, new).is_none() {
        return (None, splicer.shared);
    }
    (splicer.spliced(), splicer.shared)
}

/// Collects the changes to a text while it compares the old tree with the new.
struct Splicer<'a> {
    text: Layout<'a>,
    outline: &'a Outline,
    newline: &'a str,
    is_json: bool,
    /// Each range of the old text to replace, with what replaces it.
    splices: Vec<(Range<usize>, String)>,
    /// The first edited place that an anchor shares.
    shared: Option<Path>,
}

/// A list's items, each from its dash, or a map's entries.
struct Children<'a> {
    parent: &'a Written,
    spans: Vec<Range<usize>>,
    is_kept: Vec<bool>,
}

impl Children<'_> {
    /// Where the child before this one ends.
    fn floor(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.spans[previous].end)
    }

    /// Whether a comment stands before, between or after the children, inside their parent.
    fn has_comments(&self, text: &str) -> bool {
        let starts = self.spans.iter().map(|span| span.start).chain([self.parent.span.end]);
        let ends =
            [self.parent.span.start].into_iter().chain(self.spans.iter().map(|span| span.end));
        ends.zip(starts)
            .any(|(end, start)| text.get(end..start).is_some_and(|gap| gap.contains('#')))
    }
}

/// Comparing the trees. A method gives `None` if the text is written in a way that can't be edited.
impl Splicer<'_> {
    fn note_shared(&mut self, place: Place<'_>) {
        self.shared.get_or_insert_with(|| place.to_path());
    }

    /// Changes the value that is `written` in the text from `old` to `new`. `key` is given for a value in a block map.
    fn value(
        &mut self,
        place: Place<'_>,
        key: Option<&Written>,
        written: &Written,
        old: &Node,
        new: &Node,
    ) -> Option<()> {
        if same(old, new) {
            return Some(());
        }
        if self.outline.shared.contains(&written.anchor) {
            self.note_shared(place);
        }
        if written.is_alias {
            // An alias is left as it is. Unless its anchor changes alike, the caller's check refuses the result.
            return Some(());
        }
        let keeps_a_key = old.entries().iter().any(|(key, _)| new.entry(key.written()).is_some());
        if keeps_a_key {
            return self.map(place, written, old, new);
        }
        let origins = align::origins(old.items(), new.items());
        let is_block_list = !written.is_flow && !old.items().is_empty() && !new.items().is_empty();
        if is_block_list || origins.iter().any(Option::is_some) {
            return self.list(place, written, old.items(), new.items(), &origins);
        }
        let fits_in_place =
            written.children.is_empty() && !written.span.is_empty() && !emit::is_filled(new);
        match key {
            Some(key) if !fits_in_place => self.replace(key, written, new)?,
            _ => self.splices.push((written.span.clone(), emit::flow(new, self.is_json))),
        }
        Some(())
    }

    /// Replaces the whole value of a key in a block map.
    fn replace(&mut self, key: &Written, value: &Written, new: &Node) -> Option<()> {
        let after_colon = key.span.end + self.text.0[key.span.end..].find(':')? + 1;
        let column = self.text.column(key.span.start);
        let key_line_end = self.text.line_end(after_colon);
        let mut inline = after_colon..value.span.end;
        let mut end = value.span.end;
        let is_block = !value.is_flow && !value.children.is_empty();
        if is_block {
            // Cut the lines below the key, but keep a comment on the key's line.
            end = self.text.below(value.span.end, column);
            self.splices.push((key_line_end..end, String::new()));
            let rest = &self.text.0[after_colon..key_line_end];
            inline.end = after_colon + rest.split('#').next().unwrap_or(rest).trim_end().len();
        }
        if emit::is_filled(new) {
            self.splices.push((inline, String::new()));
            self.add_lines(self.text.line_end(end), column + 2, emit::block(new));
        } else {
            self.splices.push((inline, format!(" {}", emit::flow(new, false))));
        }
        Some(())
    }

    /// Changes a map entry by entry.
    fn map(&mut self, place: Place<'_>, map: &Written, old: &Node, new: &Node) -> Option<()> {
        let (entries, _) = map.children.as_chunks::<2>();
        let spans = entries.iter().map(|[key, value]| key.span.start..value.span.end).collect();
        let mut children = Children { parent: map, spans, is_kept: vec![true; entries.len()] };
        for (old_index, (key, old_value)) in old.entries().iter().enumerate() {
            let name = key.written();
            let new_value = new.entry(name).map(|(_, value)| value);
            if new_value.is_some_and(|new_value| same(old_value, new_value)) {
                continue;
            }
            // A key that isn't written here came through `<<`.
            let Some(index) = find_entry_near(entries, name, old_index) else {
                self.note_shared(place.key(name));
                continue;
            };
            let [key, value] = &entries[index];
            if let Some(new_value) = new_value {
                let block_key = if map.is_flow { None } else { Some(key) };
                self.value(place.key(name), block_key, value, old_value, new_value)?;
            } else {
                children.is_kept[index] = false;
                self.note_removal(place.key(name), value);
            }
        }
        // When a step's pin gives way to actions, the pin's comments move above the step's `events`.
        let has_new_actions = new
            .get("events")
            .is_some_and(|new| old.get("events").is_none_or(|old| !same(old, new)));
        let mut pin_comments = Vec::new();
        if has_new_actions
            && let Some(pin) = find_entry(entries, "agent_profile")
            && !children.is_kept[pin]
        {
            pin_comments = self.keep_comments(&children, pin, find_entry(entries, "events"))?;
        }
        self.add_entries(&children, old, new, pin_comments)?;
        self.remove(&children)
    }

    /// Writes the entries that `new` has and `old` lacks. If `events` is among them, `pin_comments` go above it.
    fn add_entries(
        &mut self,
        children: &Children<'_>,
        old: &Node,
        new: &Node,
        mut pin_comments: Vec<String>,
    ) -> Option<()> {
        let (entries, _) = children.parent.children.as_chunks::<2>();
        for (index, (key, value)) in new.entries().iter().enumerate() {
            if old.entry(key.written()).is_some() {
                continue;
            }
            // A new entry goes before the next one that is written already, but never first.
            let next = new.entries()[index..]
                .iter()
                .find_map(|(key, _)| find_entry(entries, key.written()));
            let before = match next {
                Some(0) | None => entries.len(),
                Some(next) => next,
            };
            if children.parent.is_flow {
                self.add_in_flow(children, before, emit::flow_entry(key, value, self.is_json))?;
                continue;
            }
            // A line after a block scalar could change its trailing line breaks, so the entry goes above the scalar.
            let [previous_key, previous_value] = entries.get(before.checked_sub(1)?)?;
            let is_block_scalar = previous_value.children.is_empty()
                && self.text.line_end(previous_key.span.start) < previous_value.span.end;
            let goes_above = is_block_scalar && self.text.is_on_own_line(previous_key.span.start);
            let before = if goes_above { before - 1 } else { before };
            let mut lines = if key.written() == "events" {
                std::mem::take(&mut pin_comments)
            } else {
                Vec::new()
            };
            lines.extend(emit::block(&Node::new_map([(key.written(), value.clone())])));
            self.add_in_block(children, before, lines);
        }
        Some(())
    }

    /// Writes the comments of a step's pin above its `events`, or as near as the step's layout allows. If a step in
    /// block style has no `events` yet, the comments are returned instead, for the caller to write with that key.
    fn keep_comments(
        &mut self,
        step: &Children<'_>,
        pin: usize,
        events: Option<usize>,
    ) -> Option<Vec<String>> {
        let text = self.text;
        let pin_text = self.cut(step, pin, step.has_comments(text.0))?;
        let spans = step.parent.comments(text.0, pin_text);
        let comments: Vec<String> = spans.into_iter().map(|span| text.0[span].to_owned()).collect();
        if comments.is_empty() || (events.is_none() && !step.parent.is_flow) {
            return Some(comments);
        }
        if let Some(events) = events
            && text.is_on_own_line(step.spans[events].start)
        {
            let start = step.spans[events].start;
            self.add_lines(text.previous_line_end(start), text.column(start), comments);
        } else if step.parent.is_flow {
            // In flow style, only the line above the step is sure to be free.
            let start = step.parent.span.start;
            let line = text.before(start);
            let indent = line.len() - line.trim_start().len();
            self.add_lines(text.previous_line_end(start), indent, comments);
        } else {
            // `events` is the first key and has the list's dash before it, so the comments stay where the pin was.
            let start = step.spans[pin].start;
            self.add_lines(text.above(start, step.floor(pin)), text.column(start), comments);
        }
        Some(Vec::new())
    }

    /// Changes a list item by item. `origins` is what [`align::origins`] gives for `old` and `new`.
    fn list(
        &mut self,
        place: Place<'_>,
        list: &Written,
        old: &[Node],
        new: &[Node],
        origins: &[Option<usize>],
    ) -> Option<()> {
        let items = &list.children;
        if items.len() != old.len() {
            return None;
        }
        let span = |item: &Written| {
            if list.is_flow {
                item.span.clone()
            } else {
                self.text.dash(item.span.start)..item.span.end
            }
        };
        let mut children = Children {
            parent: list,
            spans: items.iter().map(span).collect(),
            is_kept: vec![false; old.len()],
        };
        for &index in origins.iter().flatten() {
            children.is_kept[index] = true;
        }
        // The index of the old item that an added item goes before.
        let mut before = 0;
        for (item, &origin) in new.iter().zip(origins) {
            if let Some(index) = origin {
                self.value(place.index(index), None, &items[index], &old[index], item)?;
                before = index + 1;
            } else if list.is_flow {
                self.add_in_flow(&children, before, emit::flow(item, self.is_json))?;
            } else {
                let neighbour = &items[before.saturating_sub(1)];
                let lines = if neighbour.is_flow {
                    vec![format!("- {}", emit::flow(item, false))]
                } else {
                    emit::block(&Node::new_list([item.clone()]))
                };
                self.add_in_block(&children, before, lines);
            }
        }
        for (index, item) in items.iter().enumerate() {
            if !children.is_kept[index] {
                self.note_removal(place.index(index), item);
            }
        }
        self.remove(&children)
    }

    /// Notes the place as shared if an alias uses anything in the value that is removed there.
    fn note_removal(&mut self, place: Place<'_>, value: &Written) {
        if self.outline.holds_shared(value) {
            self.note_shared(place);
        }
    }
}

/// The index of the first entry with this key, among a map's keys and values as written.
fn find_entry(entries: &[[Written; 2]], name: &str) -> Option<usize> {
    entries.iter().position(|[key, _]| key.text == name)
}

/// Like [`find_entry`], but tries the index `likely` first.
fn find_entry_near(entries: &[[Written; 2]], name: &str, likely: usize) -> Option<usize> {
    match entries.get(likely) {
        Some([key, _]) if key.text == name => Some(likely),
        _ => find_entry(entries, name),
    }
}

/// Making the cuts and insertions.
impl Splicer<'_> {
    /// The text with every splice made. `None` if two splices overlap.
    fn spliced(&mut self) -> Option<String> {
        self.splices.sort_by_key(|(range, _)| range.end);
        self.splices.sort_by_key(|(range, _)| range.start);
        let mut result = String::new();
        let mut done = 0;
        for (range, inserted) in &self.splices {
            result += self.text.0.get(done..range.start)?;
            result += inserted;
            done = range.end;
        }
        Some(result + self.text.0.get(done..)?)
    }

    /// Adds lines below the line that ends at `line_end`.
    fn add_lines(&mut self, line_end: usize, indent: usize, lines: Vec<String>) {
        let lines = lines.into_iter().map(|line| format!("{}{:indent$}{line}", self.newline, ""));
        self.splices.push((line_end..line_end, lines.collect()));
    }

    /// Adds a child to a block list or map, before the child with the index `before`, or last.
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

    /// Like [`Self::add_in_block`], in flow style. The new child copies the layout of a kept neighbour.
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

    /// Cuts the children that are not kept.
    fn remove(&mut self, children: &Children<'_>) -> Option<()> {
        let has_comments = children.has_comments(self.text.0);
        for index in (0..children.spans.len()).filter(|&index| !children.is_kept[index]) {
            self.splices.push((self.cut(children, index, has_comments)?, String::new()));
        }
        Some(())
    }

    /// The range of text to cut in order to remove the child with this index.
    fn cut(
        &self,
        children: &Children<'_>,
        index: usize,
        has_comments: bool,
    ) -> Option<Range<usize>> {
        let Children { parent, spans, is_kept } = children;
        let text = self.text;
        let span = &spans[index];
        // Minified JSON is one long line, whose ends are costly to find.
        if parent.is_flow && !has_comments {
            let first_kept = is_kept.iter().position(|&is_kept| is_kept);
            let is_leading = first_kept.is_some_and(|first_kept| index < first_kept);
            // A leading child takes the comma after it along, and any other the comma before it.
            return Some(if is_leading {
                span.start..spans[index + 1].start
            } else {
                children.floor(index)..span.end
            });
        }
        let after = text.after_comma(span.end);
        let has_own_lines = text.is_on_own_line(span.start)
            && (text.is_comment_at(after) || after == text.line_end(after));
        if parent.is_flow && !has_own_lines {
            // A comma that is left at the end is fine in YAML, and only YAML has comments.
            return Some(span.start..after);
        }
        let below = text.below(span.end, text.column(span.start));
        if has_own_lines {
            return Some(text.above(span.start, children.floor(index))..below);
        }
        // The child is a map's first key, after a dash. The next key moves up, unless something stands above it.
        if let Some(next) = spans.get(index + 1)
            && is_kept[index + 1]
            && text.0.get(below..next.start)?.trim().is_empty()
        {
            return Some(span.start..next.start);
        }
        Some(text.0[..span.start].trim_end().len()..below)
    }
}
