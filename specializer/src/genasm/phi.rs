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
        // For each edge, the spans of the arguments that phis add.
        let mut added: BTreeMap<EdgeId, Vec<SpanTree>> = BTreeMap::new();
        for phi in take(&mut self.phis) {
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
        for (edge, spans) in added {
            let exit = &self.draft.function.blocks[edge.from].exit;
            let through: usize =
                exit.edges()[..=edge.index].iter().map(|edge| edge.args.len()).sum();
            let at = exit.operands().len() + through - spans.len();
            self.draft.spans[edge.from].1.parts.splice(at..at, spans);
        }
        Ok(())
    }
}
