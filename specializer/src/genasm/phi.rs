//! Parses `phi`, and turns it into a block's parameter and the arguments of its edges.

use super::draft::Literal;
use super::statement::BodyReader;
use crate::ssa::{BlockId, EdgeId, Value};
use beltsim_machine::conasm::Origin;
use beltsim_machine::text::{Cursor, Mnemonic, Parsed, Span, SpanTree};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::mem::take;

/// Many edges from one block share a phi's input, so the arguments can far outnumber the text.
const MAX_PHI_ARGUMENTS: usize = 1_000_000;

pub struct Phi<'a> {
    block: BlockId,
    span: Span,
    inputs: Vec<PhiInput<'a>>,
}

struct PhiInput<'a> {
    /// The number of the predecessor's label.
    label: u32,
    value: Value,
    span: Span,
    literals: Vec<Literal<'a>>,
}

impl<'a> BodyReader<'a, '_> {
    pub fn read_phi(
        &mut self,
        cursor: &mut Cursor<'a>,
        mnemonic: &Mnemonic,
        results: &[Value],
    ) -> Parsed<()> {
        let (block, span) = (self.block, mnemonic.span);
        let first = block != self.draft.function.entry()
            && self.draft.function.blocks[block].insts.is_empty();
        let (&[result], true) = (results, first) else {
            return cursor.fail(
                span,
                "a `phi` defines one value, at the start of a block other than the entry",
            );
        };
        self.draft.function.blocks[block].params.push(result);
        self.draft.stated.extend(mnemonic.ty.map(|ty| (result, ty, span)));
        cursor.expect("(")?;
        let inputs = cursor.list(")", |cursor| {
            let span = cursor.span();
            let (label, value) = (self.labels.mention(cursor)?, self.read_value(cursor)?);
            Ok(PhiInput {
                label,
                value,
                span: cursor.since(span),
                literals: take(&mut self.draft.new_literals),
            })
        })?;
        self.draft.arg_spans.clear();
        self.phis.push(Phi { block, span, inputs });
        self.read_end(cursor, span).map(drop)
    }

    /// Makes each phi's inputs the arguments of the edges into its block.
    pub fn lower_phis(&mut self, cursor: &Cursor, blocks: &[BlockId]) -> Parsed<()> {
        let mut incoming: SecondaryMap<BlockId, Vec<EdgeId>> = SecondaryMap::new();
        for (from, block) in &self.draft.function.blocks {
            for (index, edge) in block.exit.edges().iter().enumerate() {
                incoming[edge.target].push(EdgeId { from, index });
            }
        }
        let mut arguments = 0;
        // For each edge, the spans of the arguments that phis add.
        let mut added: BTreeMap<EdgeId, Vec<SpanTree>> = BTreeMap::new();
        for phi in take(&mut self.phis) {
            arguments += incoming[phi.block].len();
            if arguments > MAX_PHI_ARGUMENTS {
                let message =
                    format!("a function's phis take at most {MAX_PHI_ARGUMENTS} values from edges");
                return cursor.fail(phi.span, message);
            }
            let mut inputs = FxHashMap::default();
            for PhiInput { label, value, span, literals } in phi.inputs {
                let from = blocks[label as usize];
                let leads_here =
                    incoming[phi.block].binary_search_by_key(&from, |edge| edge.from).is_ok();
                if !leads_here || inputs.insert(from, (value, span)).is_some() {
                    return cursor
                        .fail(span, "a `phi` lists only the blocks that branch to it, each once");
                }
                self.draft.push_literals(from, literals, Some(self.lines.origin(span)));
            }
            for &edge in &incoming[phi.block] {
                let Some(&(value, span)) = inputs.get(&edge.from) else {
                    let Origin(line) = self.lines.origin(self.draft.spans[edge.from].1.span);
                    return cursor.fail(
                        phi.span,
                        format!("this `phi` has no value for the branch on line {line}"),
                    );
                };
                self.draft.function[edge].args.push(value);
                added.entry(edge).or_default().push(SpanTree::leaf(span));
            }
        }
        self.merge_spans(added);
        Ok(())
    }

    /// Puts the spans of each edge's added arguments after those of its written ones.
    fn merge_spans(&mut self, mut added: BTreeMap<EdgeId, Vec<SpanTree>>) {
        while let Some((&EdgeId { from, .. }, _)) = added.first_key_value() {
            let (exit, spans) =
                (&self.draft.function.blocks[from].exit, &mut self.draft.spans[from].1.parts);
            let mut written = take(spans).into_iter();
            spans.extend(written.by_ref().take(exit.operands().len()));
            for (index, edge) in exit.edges().iter().enumerate() {
                let added = added.remove(&EdgeId { from, index }).unwrap_or_default();
                spans.extend(written.by_ref().take(edge.args.len() - added.len()).chain(added));
            }
        }
    }
}
