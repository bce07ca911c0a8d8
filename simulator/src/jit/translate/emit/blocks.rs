//! Blocks and branches, with the rare ones out of the way.

use super::Emitter;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder, Value};

impl Emitter<'_> {
    pub fn block(&mut self) -> Block {
        self.cursor.func.dfg.make_block()
    }

    pub fn param(&mut self, block: Block, ty: ir::Type) -> Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    /// A block that is begun from within a rare one is rare too.
    pub fn switch_to(&mut self, block: Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
        if self.is_rare {
            self.cursor.func.layout.set_cold(block);
        }
    }

    /// The current block, and those that follow.
    pub fn make_rare(&mut self) {
        let block = self.cursor.current_block().expect("a block has begun");
        self.cursor.func.layout.set_cold(block);
        self.is_rare = true;
    }

    /// Writes code at the very start of the function.
    pub fn at_entry(&mut self, body: impl FnOnce(&mut Self)) {
        let entry = self.cursor.func.layout.entry_block().expect("the function has begun");
        self.cursor.goto_first_inst(entry);
        body(self);
    }

    pub fn jump(&mut self, block: Block, arguments: &[Value]) {
        let arguments: Vec<_> = arguments.iter().map(|&value| BlockArg::Value(value)).collect();
        self.ins().jump(block, &arguments);
    }

    /// Branches to `block` if the condition's truth is `when`, and otherwise goes on in a new block.
    pub fn branch(&mut self, condition: Value, when: bool, block: Block) {
        let next = self.block();
        let (if_true, if_false) = if when { (block, next) } else { (next, block) };
        self.ins().brif(condition, if_true, &[], if_false, &[]);
        self.switch_to(next);
    }

    /// Writes a rare block, and comes back to the current one.
    pub fn rare(&mut self, body: impl FnOnce(&mut Self)) -> Block {
        let (position, block) = (self.cursor.position(), self.block());
        let was_rare = std::mem::replace(&mut self.is_rare, true);
        self.switch_to(block);
        body(self);
        self.is_rare = was_rare;
        self.cursor.set_position(position);
        block
    }

    /// Runs `body` if the condition holds, which it seldom does.
    pub fn rarely(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let after = self.block();
        let block = self.rare(|emit| {
            body(emit);
            emit.jump(after, &[]);
        });
        self.ins().brif(condition, block, &[], after, &[]);
        self.switch_to(after);
    }
}
