//! Annotations, in braces after an operation or a label.

use crate::conasm::{Bound, LoopNote, Note, Origin, Resource};
use crate::ops::{Limit, Slot};
use crate::text::{Cursor, Parsed, joined};
use std::fmt::{self, Display, Formatter};
use strum::IntoEnumIterator;

fn resources() -> impl Iterator<Item = Resource> {
    let others = [Resource::RetireStations, Resource::Dependences, Resource::Recurrence];
    Slot::iter().map(Resource::Slot).chain(Limit::iter().map(Resource::Limit)).chain(others)
}

fn resource_name(resource: Resource) -> String {
    match resource {
        Resource::Slot(slot) => slot.to_string(),
        Resource::Limit(limit) => limit.to_string(),
        Resource::RetireStations => "retire_stations".into(),
        Resource::Dependences => "dependences".into(),
        Resource::Recurrence => "recurrence".into(),
    }
}

fn show_bound(bound: Bound) -> String {
    format!("{} by {}", bound.instructions, resource_name(bound.limited_by))
}

fn read_bound(cursor: &mut Cursor) -> Parsed<Bound> {
    let instructions = cursor.integer("a count of instructions")?;
    cursor.expect("by")?;
    match resources().find(|&resource| cursor.eat(&resource_name(resource))) {
        Some(limited_by) => Ok(Bound { instructions, limited_by }),
        None => cursor.expected("a resource, such as `flow` or `dependences`"),
    }
}

/// Nothing for an empty note, and otherwise a space and the braces.
impl Display for Note {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Note::default() {
            return Ok(());
        }
        let parts = [
            self.origin.map(|Origin(origin)| format!("at {origin}")),
            self.reason.map(|reason| reason.to_string()),
            self.bound.map(|bound| format!("bound {}", show_bound(bound))),
        ];
        write!(f, " {{{}}}", joined(parts.iter().flatten(), ", "))
    }
}

impl Note {
    /// Reads a note, if one is next.
    pub fn read(cursor: &mut Cursor) -> Parsed<Note> {
        let mut note = Note::default();
        if cursor.eat("{") {
            cursor.list("}", |cursor| {
                if cursor.eat("at") {
                    note.origin = Some(Origin(cursor.integer("an origin")?));
                } else if cursor.eat("bound") {
                    note.bound = Some(read_bound(cursor)?);
                } else {
                    note.reason = Some(cursor.keyword("`at`, `bound` or a reason")?);
                }
                Ok(())
            })?;
        }
        Ok(note)
    }
}

impl Display for LoopNote {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let LoopNote { minimum, interval, pipelining, waits_for } = *self;
        let store = waits_for.map(|Origin(store)| format!(", after {store}")).unwrap_or_default();
        let minimum = show_bound(minimum);
        write!(f, " {{interval {interval}, minimum {minimum}, {pipelining}{store}}}")
    }
}

impl LoopNote {
    pub(super) fn read(cursor: &mut Cursor) -> Parsed<LoopNote> {
        let field = |cursor: &mut Cursor, before, name| {
            cursor.expect(before).and_then(|()| cursor.expect(name))
        };
        let interval = field(cursor, "{", "interval").and_then(|()| cursor.integer("a count"))?;
        let minimum = field(cursor, ",", "minimum").and_then(|()| read_bound(cursor))?;
        cursor.expect(",")?;
        let pipelining = cursor.keyword("`pipelined`, or the reason why not")?;
        let store = cursor
            .eat(",")
            .then(|| cursor.expect("after").and_then(|()| cursor.integer("an origin")));
        let waits_for = store.transpose()?.map(Origin);
        cursor.expect("}").map(|()| LoopNote { minimum, interval, pipelining, waits_for })
    }
}
