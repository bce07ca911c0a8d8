//! Errors that point into a text.

use super::{line_ends, without_bom};
use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use serde::Serialize;

/// Laying out a line takes many times its size in memory.
const MAX_SHOWN_LINE_BYTES: usize = 10_000;

pub type Parsed<T> = Result<T, Diagnostic>;

/// A range of bytes, counted after any byte-order mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// The spans of nested parts: a module's functions, their blocks, and so on.
#[derive(Clone, Debug, Default)]
pub struct SpanTree {
    pub span: Span,
    pub parts: Vec<SpanTree>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Diagnostic {
    /// `syntax`, `ssa`, or the name of the verifier's rule that is broken.
    pub rule: &'static str,
    pub message: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    #[serde(skip)]
    span: Span,
}

impl SpanTree {
    pub fn leaf(span: Span) -> SpanTree {
        SpanTree { span, parts: Vec::new() }
    }

    pub fn set_part(&mut self, index: u32, part: SpanTree) {
        let index = index as usize;
        self.parts.resize_with(self.parts.len().max(index + 1), SpanTree::default);
        self.parts[index] = part;
    }

    /// The span of the innermost part that the indexes lead to.
    pub fn find(&self, path: impl IntoIterator<Item = Option<u32>>) -> Span {
        let mut tree = self;
        for index in path {
            let Some(part) = index.and_then(|index| tree.parts.get(index as usize)) else { break };
            tree = part;
        }
        tree.span
    }
}

impl Diagnostic {
    /// An error in a text whose byte-order mark is already gone.
    pub fn at(rule: &'static str, message: String, text: &str, span: Span) -> Diagnostic {
        let before = &text[..span.start as usize];
        let line = line_ends(before).count() + 1;
        let column = before[line_start(before)..].chars().count() + 1;
        Diagnostic { rule, message, line, column, span }
    }

    /// The error as a compiler shows it, with the line of `text` that it points into.
    pub fn render(&self, file: &str, text: &str, colour: bool) -> String {
        let text = without_bom(text);
        let at = self.span.start as usize;
        let line_start = line_start(&text[..at]);
        let line_end = text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let marked = at - line_start..line_end.min(self.span.end as usize) - line_start;
        let place: Element = if line_end - line_start > MAX_SHOWN_LINE_BYTES {
            Origin::path(file).line(self.line).char_column(self.column).into()
        } else {
            let snippet =
                Snippet::source(&text[line_start..line_end]).path(file).line_start(self.line);
            snippet.annotation(AnnotationKind::Primary.span(marked)).into()
        };
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[Level::ERROR.primary_title(&self.message).element(place)])
    }
}

/// Where the last line of a text starts.
fn line_start(text: &str) -> usize {
    text.rfind(['\r', '\n']).map_or(0, |end| end + 1)
}
