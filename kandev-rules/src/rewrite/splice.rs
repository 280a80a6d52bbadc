//! Turns the difference between two trees into cuts and insertions.

use std::ops::Range;

use super::outline::{Outline, Written};
use super::{RewriteError, emit, same};
use crate::Path;
use crate::path::Place;
use crate::syntax::Node;

pub(super) fn apply(
    text: &str,
    outline: &Outline,
    old: &Node,
    new: &Node,
) -> Result<String, RewriteError> {
    let newline = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
    let mut splicer =
        Splicer { text, outline, newline, is_json: outline.root.is_flow, splices: Vec::new() };
    splicer.value(Place::At(&Path::default()), None, &outline.root, old, new)?;
    splicer.splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::new(), 0);
    for (range, inserted) in &splicer.splices {
        result += text.get(done..range.start).ok_or(RewriteError::Unsafe)?;
        result += inserted;
        done = range.end;
    }
    Ok(result + text.get(done..).ok_or(RewriteError::Unsafe)?)
}

struct Splicer<'a> {
    text: &'a str,
    outline: &'a Outline,
    newline: &'a str,
    is_json: bool,
    splices: Vec<(Range<usize>, String)>,
}

/// Lines and columns.
impl Splicer<'_> {
    fn line_start(&self, offset: usize) -> usize {
        let bom =
            if self.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8().min(offset) } else { 0 };
        self.text[..offset].rfind(['\n', '\r']).map_or(bom, |end| end + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find(['\n', '\r']).map_or(self.text.len(), |end| offset + end)
    }

    /// The end of the line before this one, so that a line is cut together with the break before it.
    fn previous_line_end(&self, offset: usize) -> usize {
        let before = &self.text[..self.line_start(offset)];
        before
            .strip_suffix("\r\n")
            .or_else(|| before.strip_suffix(['\n', '\r']))
            .unwrap_or(before)
            .len()
    }

    fn before(&self, offset: usize) -> &str {
        &self.text[self.line_start(offset)..offset]
    }

    /// The `-` of a block list's item, on its line or above.
    fn dash(&self, item: &Written) -> usize {
        let mut end = item.span.start;
        loop {
            let (start, line) = (self.line_start(end), self.before(end));
            if line.trim_start().starts_with('-') || self.previous_line_end(end) == start {
                return end - line.trim_start().len();
            }
            end = self.previous_line_end(end);
        }
    }

    /// Adds block lines after the line that holds `offset`.
    fn add_lines(&mut self, offset: usize, indent: usize, lines: Vec<String>) {
        let lines = lines.into_iter().map(|line| format!("{}{:indent$}{line}", self.newline, ""));
        let end = self.line_end(offset);
        self.splices.push((end..end, lines.collect()));
    }

    /// What stands between a flow collection's children: a line break too, if this child has one.
    fn separator(&self, child: usize) -> String {
        if self.is_on_own_line(child) {
            format!(",{}{}", self.newline, self.before(child))
        } else {
            ", ".to_owned()
        }
    }

    fn is_on_own_line(&self, child: usize) -> bool {
        self.text[..child].trim_end_matches([' ', '\t']).ends_with(['\n', '\r'])
    }
}

/// The comparison.
impl Splicer<'_> {
    /// `key` is given for a value in a block map.
    fn value(
        &mut self,
        place: Place<'_>,
        key: Option<&Written>,
        at: &Written,
        old: &Node,
        new: &Node,
    ) -> Result<(), RewriteError> {
        if same(old, new) {
            return Ok(());
        }
        if self.outline.shared.contains(&at.anchor) {
            return Err(RewriteError::Shared(place.to_path()));
        }
        if old.entries().iter().any(|(key, _)| new.entry(key.written()).is_some()) {
            return self.map(place, at, old, new);
        }
        if !old.items().is_empty() && !new.items().is_empty() {
            return self.list(place, at, old.items(), new.items());
        }
        let is_one_scalar = at.children.is_empty() && !at.span.is_empty() && !emit::is_filled(new);
        let Some(key) = key.filter(|_| !is_one_scalar) else {
            self.splices.push((at.span.clone(), emit::flow(new, self.is_json)));
            return Ok(());
        };
        let colon =
            key.span.end + self.text[key.span.end..].find(':').ok_or(RewriteError::Unsafe)? + 1;
        if emit::is_filled(new) {
            self.splices.push((colon..at.span.end, String::new()));
            self.add_lines(
                at.span.end,
                self.before(key.span.start).chars().count() + 2,
                emit::block(new),
            );
        } else {
            self.splices.push((colon..at.span.end, format!(" {}", emit::flow(new, false))));
        }
        Ok(())
    }

    fn map(
        &mut self,
        place: Place<'_>,
        at: &Written,
        old: &Node,
        new: &Node,
    ) -> Result<(), RewriteError> {
        let (written, _) = at.children.as_chunks::<2>();
        let last = written.last().ok_or(RewriteError::Unsafe)?;
        let mut has_kept = false;
        for (index, (key, old_value)) in old.entries().iter().enumerate() {
            let (name, new_value) =
                (key.written(), new.entry(key.written()).map(|(_, value)| value));
            if new_value.is_some_and(|new_value| same(old_value, new_value)) {
                has_kept = true;
                continue;
            }
            // A key that isn't written here came through `<<`.
            let index = Some(index)
                .filter(|&index| written.get(index).is_some_and(|[key, _]| key.text == name))
                .or_else(|| written.iter().position(|[key, _]| key.text == name));
            let index = index.ok_or_else(|| RewriteError::Shared(place.key(name).to_path()))?;
            let [key, value] = &written[index];
            if let Some(new_value) = new_value {
                has_kept = true;
                self.value(
                    place.key(name),
                    (!at.is_flow).then_some(key),
                    value,
                    old_value,
                    new_value,
                )?;
                continue;
            }
            let cut = match (index.checked_sub(1).filter(|_| has_kept), written.get(index + 1)) {
                (Some(previous), _) if at.is_flow => written[previous][1].span.end..value.span.end,
                (Some(_), _) => {
                    self.previous_line_end(key.span.start)..self.line_end(value.span.end)
                }
                (None, next) => key.span.start..next.ok_or(RewriteError::Unsafe)?[0].span.start,
            };
            self.splices.push((cut, String::new()));
        }
        for (key, value) in
            new.entries().iter().filter(|(key, _)| old.entry(key.written()).is_none())
        {
            let (start, end) = (last[0].span.start, last[1].span.end);
            if at.is_flow {
                let entry = format!(
                    "{}{}: {}",
                    self.separator(start),
                    emit::flow(key, self.is_json),
                    emit::flow(value, self.is_json)
                );
                self.splices.push((end..end, entry));
            } else {
                // A line after a block scalar could change its trailing line breaks.
                let is_block_scalar =
                    last[1].children.is_empty() && self.text[start..end].contains(['\n', '\r']);
                let end = if is_block_scalar && self.is_on_own_line(start) {
                    self.above_comments(start)
                } else {
                    end
                };
                self.add_lines(
                    end,
                    self.before(start).chars().count(),
                    emit::block(&Node::new_map([(key.written(), value.clone())])),
                );
            }
        }
        Ok(())
    }

    fn list(
        &mut self,
        place: Place<'_>,
        at: &Written,
        old: &[Node],
        new: &[Node],
    ) -> Result<(), RewriteError> {
        let written = &at.children;
        if written.len() != old.len() {
            return Err(RewriteError::Unsafe);
        }
        // What differs lies between a common start and end. It is paired up, and the rest cut or added.
        let head = old.iter().zip(new).take_while(|(old, new)| same(old, new)).count();
        let tail = old[head..]
            .iter()
            .rev()
            .zip(new[head..].iter().rev())
            .take_while(|(old, new)| same(old, new))
            .count();
        let (old_end, new_end) = (old.len() - tail, new.len() - tail);
        let paired = old_end.min(new_end);
        for index in head..paired {
            self.value(place.index(index), None, &written[index], &old[index], &new[index])?;
        }
        let previous = paired.checked_sub(1).map(|previous| &written[previous]);
        if paired < old_end {
            let (first, last) = (&written[paired], &written[old_end - 1]);
            let cut = match previous {
                Some(previous) if at.is_flow => previous.span.end..last.span.end,
                None if at.is_flow => first.span.start..written[old_end].span.start,
                _ => self.previous_line_end(self.dash(first))..self.line_end(last.span.end),
            };
            self.splices.push((cut, String::new()));
        }
        for item in &new[paired..new_end] {
            self.add_item(at, previous, item);
        }
        Ok(())
    }

    fn add_item(&mut self, list: &Written, previous: Option<&Written>, item: &Node) {
        let neighbour = previous.unwrap_or(&list.children[0]);
        if list.is_flow {
            let (Range { start, end }, text) =
                (neighbour.span.clone(), emit::flow(item, self.is_json));
            let separator = self.separator(start);
            self.splices.push(if previous.is_some() {
                (end..end, separator + &text)
            } else {
                (start..start, text + &separator)
            });
            return;
        }
        let dash = self.dash(neighbour);
        let after =
            previous.map_or_else(|| self.above_comments(dash), |previous| previous.span.end);
        let lines = if neighbour.is_flow {
            vec![format!("- {}", emit::flow(item, false))]
        } else {
            emit::block(&Node::new_list([item.clone()]))
        };
        self.add_lines(after, self.before(dash).chars().count(), lines);
    }

    /// The end of the line above this one and above the comments that introduce it.
    fn above_comments(&self, offset: usize) -> usize {
        let mut end = self.previous_line_end(offset);
        while self.before(end).trim_start().starts_with('#')
            && self.previous_line_end(end) < self.line_start(end)
        {
            end = self.previous_line_end(end);
        }
        end
    }
}
