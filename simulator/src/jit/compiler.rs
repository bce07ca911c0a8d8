//! Drives Cranelift, and owns the code that it makes.

use super::runtime::Runtime;
use super::translate::{Links, translate};
use super::{Attend, Entry, HOST_BYTES_PER_CHARGED_BYTE, Version, attend, catching, retreat};
use crate::Cause;
use crate::interpreter::Heat;
use crate::state::State;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Type};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use std::io::ErrorKind;
use std::mem::ManuallyDrop;

/// The return address and the frame pointer, which Cranelift does not count.
const LINKAGE_BYTES: u64 = 16;
/// More than the frame of [`catching`] takes.
const CATCHING_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub struct Compiled {
    pub entry: Entry,
    /// On the host's stack.
    pub frame_bytes: u64,
    /// Whether other code may call it without a dispatch.
    pub is_direct: bool,
}

pub struct Compiler {
    module: ManuallyDrop<JITModule>,
    context: Context,
}

impl Compiler {
    pub fn new() -> Result<Compiler, Cause> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("unwind_info", "false"),
            // Tables are indexed after a bounds check, and a simulator keeps no secrets.
            ("enable_table_access_spectre_mitigation", "false"),
        ] {
            flags.set(name, value).expect("Cranelift has this setting");
        }
        let isa = cranelift_native::builder()
            .ok()
            .and_then(|isa| isa.finish(settings::Flags::new(flags)).ok());
        let isa = isa.ok_or(Cause::Host(ErrorKind::Unsupported))?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        Ok(Compiler { context: module.make_context(), module: ManuallyDrop::new(module) })
    }

    /// `anchor` is the address that the function will get as its first argument.
    pub fn compile(
        &mut self,
        state: &mut State,
        runtime: &mut Runtime,
        anchor: usize,
        start: Version,
        heat: Option<&Heat>,
    ) -> Result<Compiled, Cause> {
        let convention = self.module.isa().default_call_conv();
        if runtime.shield == 0 {
            runtime.shield = self.define_shield(convention)?;
        }
        let links = Links {
            anchor,
            entry: signature(convention, &[I64; 4], &[I64]),
            retreat: retreat as Entry as usize,
            catching: catching as Entry as usize,
            attend: (attend as Attend as usize, attend_signature(convention)),
            shield: attend_signature(CallConv::PreserveAll),
        };
        self.context.clear();
        translate(&mut self.context.func, links, state, runtime, start, heat);
        let code = self.define()?;
        let layout =
            self.context.compiled_code().and_then(|compiled| compiled.buffer.frame_layout());
        let frame_bytes = u64::from(layout.expect("compiled code has a frame").frame_to_fp_offset)
            + LINKAGE_BYTES;
        // SAFETY: the code has the signature `links.entry`, which is that of `Entry`.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(code) };
        let outline = state.recorder.catalog.outline(start.function);
        let taken = frame_bytes + if outline.catches { CATCHING_BYTES } else { 0 };
        let is_direct = taken <= HOST_BYTES_PER_CHARGED_BYTE * outline.frame.charge
            && !state.focus.measures(start.function);
        Ok(Compiled { entry, frame_bytes, is_direct })
    }

    /// Code that calls `attend` and restores every register. Calling it from a rare path does not
    /// disturb the register allocation of the usual one.
    fn define_shield(&mut self, convention: CallConv) -> Result<usize, Cause> {
        self.context.clear();
        let function = &mut self.context.func;
        function.signature = attend_signature(CallConv::PreserveAll);
        let callee = function.import_signature(attend_signature(convention));
        let block = function.dfg.make_block();
        let arguments = ATTEND_PARAMS.map(|ty| function.dfg.append_block_param(block, ty));
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(block);
        let address = cursor.ins().iconst(I64, attend as Attend as usize as i64);
        cursor.ins().call_indirect(callee, address, &arguments);
        cursor.ins().return_(&[]);
        Ok(self.define()?.addr())
    }

    fn define(&mut self) -> Result<*const u8, Cause> {
        let id = self
            .module
            .declare_anonymous_function(&self.context.func.signature)
            .map_err(failure)?;
        self.module.define_function(id, &mut self.context).map_err(failure)?;
        self.module.finalize_definitions().map_err(failure)?;
        Ok(self.module.get_finalized_function(id))
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // SAFETY: the module is taken only here, and its code runs only while its owner is borrowed.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

const ATTEND_PARAMS: [Type; 4] = [I64, I32, I64, I64];

fn attend_signature(convention: CallConv) -> Signature {
    signature(convention, &ATTEND_PARAMS, &[])
}

fn signature(call_conv: CallConv, params: &[Type], results: &[Type]) -> Signature {
    let list = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    Signature { params: list(params), returns: list(results), call_conv }
}

fn failure(error: ModuleError) -> Cause {
    match error {
        ModuleError::Compilation(bug @ CodegenError::Verifier(_)) => {
            panic!("bad translation: {bug:?}")
        }
        ModuleError::Allocation { .. } => Cause::Host(ErrorKind::OutOfMemory),
        _ => Cause::Host(ErrorKind::Unsupported),
    }
}
