//! Modules from wasm-smith, which reach every operator and odd shapes of control flow.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, Module};

pub fn module(rng: &mut Rng) -> Vec<u8> {
    let config = Config {
        disallow_traps: rng.u8(..4) > 0,
        export_everything: true,
        allow_start_export: false,
        canonicalize_nans: true,
        min_types: 1,
        max_types: 8,
        min_funcs: 1,
        max_funcs: 5,
        max_imports: 0,
        max_globals: 6,
        min_memories: 1,
        max_memory32_bytes: 4 << 16,
        memory_max_size_required: true,
        max_table_elements: 20,
        max_data_segments: 3,
        max_element_segments: 3,
        max_instructions: 400,
        bulk_memory_enabled: false,
        compact_imports_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        reference_types_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: false,
        tail_call_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    };
    let mut bytes = vec![0; 20_000];
    rng.fill(&mut bytes);
    let mut module = Module::new(config, &mut Unstructured::new(&bytes)).unwrap();
    module.ensure_termination(400).unwrap();
    module.to_bytes()
}
