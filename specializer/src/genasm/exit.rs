//! Parses the exit of a block.

use super::statement::BodyReader;
use crate::ssa::{BlockId, Edge, Exit};
use beltsim_machine::ops::Type;
use beltsim_machine::text::{Cursor, OperandReader, Parsed, Token};
use rustc_hash::FxHashMap;
use std::mem::take;

/// The likelihood of an edge for which none is written, until it gets its share.
const UNSTATED: f32 = f32::NAN;

impl<'a> BodyReader<'a, '_> {
    /// Reads what lies between the parentheses, if `name` is a branch or a return. The targets of
    /// its edges are as yet the numbers of their labels.
    pub fn read_exit(&mut self, cursor: &mut Cursor<'a>, name: &str) -> Parsed<Option<Exit>> {
        let mut exit = match name {
            "retn" => {
                self.draft.operands(cursor).map(|()| Exit::Return(take(&mut self.draft.args)))?
            }
            "br" => Exit::Jump(self.read_edge(cursor)?),
            "brtr" | "brfl" => {
                let condition = self.read_value(cursor)?;
                let mut next = || cursor.expect(",").and_then(|()| self.read_edge(cursor));
                let mut edges = [next()?, next()?];
                if name == "brfl" {
                    self.draft.arg_spans[1..].rotate_left(edges[0].args.len());
                    edges.reverse();
                }
                Exit::Branch { condition, edges }
            }
            "brtab" => self.read_table(cursor)?,
            _ => return Ok(None),
        };
        share_likelihood(exit.edges_mut());
        Ok(Some(exit))
    }

    /// `$1(%2, %3) 0.9`, of which only the label must be there.
    fn read_edge(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Edge> {
        let target = BlockId::from_u32(self.labels.mention(cursor)?);
        if cursor.eat("(") {
            self.draft.operands(cursor)?;
            cursor.expect(")")?;
        }
        let stated = (cursor.token() == Token::Number).then(|| cursor.constant(Type::F32));
        let likelihood =
            stated.transpose()?.map_or(UNSTATED, |chance| f32::from_bits(chance.bits as u32));
        Ok(Edge { target, args: take(&mut self.draft.args), likelihood })
    }

    /// The cases are either labels, or the indexes of the edges that follow them.
    fn read_table(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Exit> {
        let index = self.read_value(cursor)?;
        cursor.expect(",")?;
        cursor.expect("[")?;
        let mut edges = Vec::new();
        if cursor.token() == Token::Label {
            let mut edge_of = FxHashMap::default();
            let cases = cursor.list("]", |cursor| {
                let target = BlockId::from_u32(self.labels.mention(cursor)?);
                Ok(*edge_of.entry(target).or_insert_with(|| {
                    edges.push(Edge { target, args: Default::default(), likelihood: UNSTATED });
                    edges.len() as u32 - 1
                }))
            })?;
            return Ok(Exit::Table { index, cases, edges });
        }
        let cases = cursor.list("]", |cursor| cursor.integer("the index of an edge"))?;
        while cursor.eat(",") {
            edges.push(self.read_edge(cursor)?);
        }
        Ok(Exit::Table { index, cases, edges })
    }
}

/// Shares what the stated likelihoods leave equally among the other edges.
fn share_likelihood(edges: &mut [Edge]) {
    let (unstated, stated): (Vec<_>, Vec<_>) =
        edges.iter_mut().partition(|edge| edge.likelihood.is_nan());
    let left = 1. - stated.iter().map(|edge| edge.likelihood).sum::<f32>();
    let share = left.max(0.) / unstated.len() as f32;
    unstated.into_iter().for_each(|edge| edge.likelihood = share);
}
